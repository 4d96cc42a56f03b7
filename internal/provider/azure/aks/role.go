package aks

import (
	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

const (
	aksType = "Microsoft.ContainerService/managedClusters"

	onClusterGroup = " on the cluster's resource group"
	onNodeGroup    = " on the node resource group"

	readCluster    arm.Permission = aksType + "/read" + onClusterGroup
	readPools      arm.Permission = aksType + "/agentPools/read" + onClusterGroup
	readMachines   arm.Permission = aksType + "/agentPools/machines/read" + onClusterGroup
	readLatest     arm.Permission = aksType + "/agentPools/upgradeProfiles/read" + onClusterGroup
	writePools     arm.Permission = aksType + "/agentPools/write" + onClusterGroup
	deleteMachines arm.Permission = aksType + "/agentPools/deleteMachines/action" + onClusterGroup
	upgradePools   arm.Permission = aksType + "/agentPools/upgradeNodeImageVersion/action" + onClusterGroup
	abortUpgrades  arm.Permission = aksType + "/agentPools/abort/action" + onClusterGroup

	readScaleSets   arm.Permission = "Microsoft.Compute/virtualMachineScaleSets/read" + onNodeGroup
	restartInstance arm.Permission = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/restart/action" + onNodeGroup
	restartMachine  arm.Permission = "Microsoft.Compute/virtualMachines/restart/action" + onNodeGroup
	readSecrets     arm.Permission = "Application.Read.All in Microsoft Graph"
)
