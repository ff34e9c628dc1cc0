"""How many of the racy runs in some scenarios get a verified fix: `python benchmarks/fix_rate.py SCENARIO...`."""

import sys

import sim


def main(scenarios: list[str]) -> None:
    verified = []
    for scenario in scenarios:
        for result in sim.run_scenario(scenario, fix=True):
            if result.fix:
                verified.append(result.fix.verified)
                label = "verified" if result.fix.verified else "not verified"
                print(f"{label}: {scenario} [{result.variant}]: {result.fix.message}", flush=True)
    print(f"{sum(verified)} of {len(verified)} racy runs have a verified fix")


if __name__ == "__main__":
    main(sys.argv[1:])
