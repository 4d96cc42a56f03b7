package cli

import (
	"strings"
	"testing"
)

func TestPreviewsTakeTheFlagsOfTheirRollouts(t *testing.T) {
	const image = " --image AKSUbuntu-2204gen2containerd-202608.20.0"
	plan := planDump(t, "1")
	check := "preflight -v" + strings.TrimPrefix(plan, "plan")
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{plan + "--pool workers --blue-green", exitUnknown, "kept for 10m"},
		{plan + "--pool workers --blue-green --final-soak 2h", exitUnknown, "kept for 2h"},
		{plan + "--pool workers --blue-green --keep-old-pool", exitUnknown, "kept until nodemolt approve"},
		{plan + "--pool workers" + image, exitUnknown, "the route to the image is not known"},
		{plan + "--node node-0001 --to kubernetes.io/hostname=node-0003", exitFailed, "no node of the destination"},
		{plan + "--node node-0001 --to kubernetes.io/hostname=node-0000", exitOK, "for 1 node"},
		{plan + "--pool workers --keep-old-pool", exitUnknown, "give --blue-green too"},
		{plan + "--window '22:00 6h'", exitOK, "expected to take 1 window"},
		{plan + "dns --blue-green", exitUnknown, "not both"},
		{check + "--pool workers --blue-green", exitFailed, "pool-owner"},
		{check + "--pool workers" + image, exitFailed, "a dump does not contain the images"},
		{check + "--node node-0001 --to kubernetes.io/hostname=node-0003", exitFailed, "no node of the destination takes"},
		{check + "--blue-green", exitUnknown, "give --pool"},
		{check + "--pool workers --allow-pool-replacement", exitUnknown, "give --image too"},
		{check + "--pool workers --action drain" + image, exitUnknown, "--image is a setting of UpgradeImage, so it does not go with --action Drain"},
		{check + "--pool workers --to a=b --via scale-set", exitUnknown, "--via is a setting of Restart, so it does not go with --to"},
		{check + "--pool workers --blue-green --image a:b:c:1.0.0", exitUnknown, "blue/green needs AKS"},
		{check + "--pool workers --blue-green --max-surge 2 --min-surge 1", exitUnknown, "leave out --min-surge"},
		{check + "--pool workers --resume-upgrade --reboot=false --action restart", exitUnknown, "--reboot is a setting of Patch"},
	} {
		status, stdout, stderr := typeOffline(t, c.line)
		if status != c.status || !strings.Contains(strings.Join(strings.Fields(stdout+stderr), " "), c.want) {
			t.Errorf("%s: got status %d and\n%s%s\nwant %d and %q", c.line, status, stdout, stderr, c.status, c.want)
		}
	}
	if _, stdout, _ := typeOffline(t, check+"--node node-0001 --to kubernetes.io/hostname=node-0000"); strings.Contains(stdout, "destination") {
		t.Errorf("the destination has room, but:\n%s", stdout)
	}
}
