package aks

import (
	"strings"
	"time"

	"github.com/nodemolt/nodemolt/internal/provider/azure/arm"
)

func aksCalls() arm.Limit { return arm.Limit{Name: "AKS calls", Burst: 60, Every: time.Second, Of: ""} }

func clusterReads() arm.Limit {
	return arm.Limit{Name: "cluster reads", Burst: 60, Every: time.Second, Of: ""}
}

func poolPuts(id string) arm.Limit {
	return arm.Limit{Name: "updates of one pool", Burst: 20, Every: time.Minute, Of: strings.ToLower(id)}
}
