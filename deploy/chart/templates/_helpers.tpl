{{/* Put these on every object: nodemolt install and uninstall find what to remove by them. */}}
{{- define "nodemolt.labels" -}}
app.kubernetes.io/name: nodemolt
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "nodemolt.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "nodemolt.pullSecrets" -}}
imagePullSecrets:
{{- range .Values.image.pullSecrets }}
  - name: {{ quote . }}
{{- end }}
{{- end }}

{{/* The credential that the azure values amount to. It refuses those that are missing or would be ignored. */}}
{{- define "nodemolt.azureCredential" -}}
{{- $azure := .Values.azure }}
{{- $credential := $azure.credential }}
{{- if eq $credential "auto" }}
  {{- if $azure.secretName }}{{ $credential = "environment" }}
  {{- else if or $azure.clientID $azure.tenantID $azure.cluster }}{{ $credential = "workload-identity" }}
  {{- end }}
{{- end }}
{{- if and (eq $credential "workload-identity") (not $azure.clientID) }}
  {{- fail "azure.clientID is missing: set it to the client ID of the identity that is federated with nodemolt-system/nodemolt-controller" }}
{{- else if and (eq $credential "environment") (not $azure.secretName) }}
  {{- fail "azure.secretName is missing: name a Secret in nodemolt-system with AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET" }}
{{- else if and $azure.secretName (ne $credential "environment") }}
  {{- fail (printf "azure.secretName is not used by the credential %s: remove it, or set azure.credential to environment" $credential) }}
{{- else if and $azure.clientID (has $credential (list "environment" "none")) }}
  {{- fail (printf "azure.clientID is not used by the credential %s: remove it, or set azure.credential to workload-identity" $credential) }}
{{- else if and $azure.tenantID (ne $credential "workload-identity") }}
  {{- fail (printf "azure.tenantID is not used by the credential %s: remove it" $credential) }}
{{- end }}
{{- $credential }}
{{- end }}
