apiVersion: v2
name: nodemolt
description: Keeps Kubernetes nodes patched without hurting what runs on them
type: application
version: 0.2.0
appVersion: v0.2.0
# Node names in service account tokens, and ValidatingAdmissionPolicy, are on by default from 1.30.
kubeVersion: ">=1.30.0-0"
