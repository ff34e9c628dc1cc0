"""Questions that take several runs: other schedules, passes, witnesses, fixes and audits."""
