package packages

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodemolt/nodemolt/api/v1alpha1"
	"github.com/nodemolt/nodemolt/internal/image/patchset"
)

// The updater is switched by adding files of our own, which win over the host's. Nothing of the host's is
// edited, so removing them restores its earlier setting, whatever that was, with nothing to remember.
const (
	aptOverride   = "/etc/apt/apt.conf.d/zz-nodemolt"
	timerOverride = "/etc/systemd/system/timers.target.d/nodemolt.conf"
)

// rpmUpdaters are the units that install updates. The first of them that a host has is the one switched on.
func rpmUpdaters() []string {
	return []string{"dnf-automatic-install", "dnf-automatic", "dnf5-automatic", "tdnf-automatic-install", "tdnf-automatic"}
}

func serviceOverride(unit string) string {
	return "/etc/systemd/system/" + unit + ".service.d/nodemolt.conf"
}

// updaterFiles lists every file that an override may have.
func updaterFiles() []string {
	files := []string{aptOverride}
	for _, unit := range rpmUpdaters() {
		files = append(files, serviceOverride(unit))
	}
	// What removes the others goes last, in case the removal is cut off.
	return append(files, timerOverride, lapseTimerFile, lapseServiceFile, updaterLease)
}

// SetUpdater switches the host's own updater on or off for UpdaterLeaseDuration. The empty setting restores the
// host's own. It goes by what is on the disk, and changes only what differs.
func (m *Manager) SetUpdater(ctx context.Context, setting v1alpha1.UpdaterSetting) error {
	// grep fails on the files that are missing, and prints each line of the others after its file's name.
	found, err := m.runner.Run(ctx, commandOf(append([]string{"grep", "-Hs", "^"}, updaterFiles()...)...))
	present := parseFiles(found.Output)
	if err != nil || setting == "" && len(present) == 0 {
		return err
	}
	s, err := m.open(ctx, v1alpha1.PatchSettings{})
	if err != nil {
		return err
	}
	timers, err := s.updaterTimers(ctx)
	if err != nil {
		return err
	}
	var unsupported error
	if setting == v1alpha1.UpdaterEnabled && len(timers) == 0 {
		setting, unsupported = "", troublef(v1alpha1.ReasonUnsupportedOS, "the node has no updater to switch on: install unattended-upgrades or dnf-automatic")
	}
	files := s.overrides(setting, timers)
	if !maps.Equal(files, present) {
		err = s.replaceFiles(ctx, files)
	} else if setting != "" {
		_, err = s.run(ctx, "touch", updaterLease)
	}
	if err != nil {
		return err
	}
	// Only timers that an override has started are stopped.
	if wasEnabled := strings.TrimPrefix(present[timerOverride], wantsLapseTimer) != ""; wasEnabled || setting == v1alpha1.UpdaterEnabled {
		err = s.settleTimers(ctx, setting, timers)
	}
	if err == nil && setting != "" {
		_, err = s.run(ctx, "systemctl", "start", lapseTimer)
	}
	return cmp.Or(err, unsupported)
}

func parseFiles(text string) map[string]string {
	files := map[string]string{}
	for line := range strings.Lines(text) {
		if name, content, ok := strings.Cut(line, ":"); ok && slices.Contains(updaterFiles(), name) {
			files[name] += content
		}
	}
	return files
}

// replaceFiles writes the lease and its timer first, so that no override is ever there without them. The lease gets
// its final text last, so that a change which was cut off is made again.
func (s *session) replaceFiles(ctx context.Context, files map[string]string) error {
	if err := s.write(ctx, updaterLease, "nodemolt-agent is changing the override.\n"); err != nil {
		return err
	}
	stale := []string{"rm", "-f"}
	for _, file := range slices.Backward(updaterFiles()) {
		if file == updaterLease {
			continue
		} else if files[file] == "" {
			stale = slices.Insert(stale, 2, file)
			continue
		}
		if _, err := s.run(ctx, "mkdir", "-p", path.Dir(file)); err != nil {
			return err
		}
		if err := s.write(ctx, file, files[file]); err != nil {
			return err
		}
	}
	if len(files) == 0 {
		// This fails for a timer that is not there, which is as good.
		if _, err := s.runner.Run(ctx, commandOf("systemctl", "stop", lapseTimer)); err != nil {
			return err
		}
	}
	if _, err := s.run(ctx, stale...); err != nil {
		return err
	}
	if _, err := s.run(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	if len(files) > 0 {
		return s.write(ctx, updaterLease, files[updaterLease])
	}
	_, err := s.run(ctx, "rm", "-f", updaterLease)
	return err
}

// updaterTimers returns the timers that the host's updater needs, or none if it has no updater.
func (s *session) updaterTimers(ctx context.Context) ([]string, error) {
	if s.os.debian {
		present, err := s.tool.list(ctx)
		if !slices.ContainsFunc(present, func(p patchset.Package) bool { return p.Name == "unattended-upgrades" }) {
			return nil, err
		}
		return []string{"apt-daily.timer", "apt-daily-upgrade.timer"}, nil
	}
	for _, unit := range rpmUpdaters() {
		if state, err := s.timerProperty(ctx, unit+".timer", "LoadState"); err != nil || state == "loaded" {
			return []string{unit + ".timer"}, err
		}
	}
	return nil, nil
}

func (s *session) timerProperty(ctx context.Context, timer, property string) (string, error) {
	value, err := s.run(ctx, "systemctl", "show", "--value", "--property="+property, timer)
	return strings.TrimSpace(value), err
}

func (s *session) overrides(setting v1alpha1.UpdaterSetting, timers []string) map[string]string {
	if setting == "" {
		return nil
	}
	files := map[string]string{
		updaterLease:     "nodemolt-agent renews this file's time.\n",
		lapseServiceFile: lapseServiceUnit(),
		lapseTimerFile:   lapseTimerUnit,
		timerOverride:    wantsLapseTimer,
	}
	switch {
	case setting == v1alpha1.UpdaterEnabled:
		files[timerOverride] += "Wants=" + strings.Join(timers, " ") + "\n"
		if s.os.debian {
			files[aptOverride] = "APT::Periodic::Enable \"1\";\nAPT::Periodic::Update-Package-Lists \"1\";\nAPT::Periodic::Unattended-Upgrade \"1\";\n"
		}
	case setting == v1alpha1.UpdaterDisabled && s.os.debian:
		files[aptOverride] = "APT::Periodic::Unattended-Upgrade \"0\";\n"
	case setting == v1alpha1.UpdaterDisabled:
		for _, unit := range rpmUpdaters() {
			files[serviceOverride(unit)] = "[Unit]\nConditionPathExists=!/\n"
		}
	}
	return files
}

// settleTimers does now what the next boot would do.
func (s *session) settleTimers(ctx context.Context, setting v1alpha1.UpdaterSetting, timers []string) error {
	for _, timer := range timers {
		verb := "start"
		if setting != v1alpha1.UpdaterEnabled {
			state, err := s.timerProperty(ctx, timer, "UnitFileState")
			if err != nil {
				return err
			}
			verb = "stop"
			if state != "disabled" {
				continue
			}
		}
		if _, err := s.run(ctx, "systemctl", verb, timer); err != nil {
			return err
		}
	}
	return nil
}
