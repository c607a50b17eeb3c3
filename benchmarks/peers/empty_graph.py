"""The same assets, partitions, checks and Dagster storage as a site's job, with steps that do nothing."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

CULTURES = dg.DynamicPartitionsDefinition(name="cultures")
SINGLE_RUN = dg.BackfillPolicy.single_run()


def empty_asset(key: list[str], deps: list[list[str]]) -> dg.AssetsDefinition:
    @dg.asset(key=key, deps=deps, partitions_def=CULTURES, backfill_policy=SINGLE_RUN)
    def step() -> None:
        pass

    return step


def main(sources: int, cultures: list[str], checks: list[str]) -> None:
    warnings.simplefilter("ignore")
    names = [f"source_{number}" for number in range(sources)]

    @dg.multi_asset(
        specs=[dg.AssetSpec(["chunks", name], deps=[["pages", name]], partitions_def=CULTURES) for name in names],
        backfill_policy=SINGLE_RUN,
    )
    def chunks() -> Iterator[Any]:
        yield from (dg.MaterializeResult(asset_key=["chunks", name]) for name in names)

    @dg.multi_asset(
        specs=[dg.AssetSpec("validated", deps=[["chunks", name] for name in names], partitions_def=CULTURES)],
        check_specs=[dg.AssetCheckSpec(check, asset="validated", blocking=True) for check in checks],
        backfill_policy=SINGLE_RUN,
    )
    def validated() -> Iterator[Any]:
        yield from (dg.AssetCheckResult(check_name=check, passed=True) for check in checks)
        yield dg.MaterializeResult()

    assets = [*(empty_asset(["pages", name], []) for name in names), chunks, validated]
    assets += [empty_asset(["published"], [["validated"]]), empty_asset(["submitted"], [["published"]])]
    instance = dg.DagsterInstance.get()
    instance.add_dynamic_partitions("cultures", cultures)
    dg.materialize(
        assets,
        instance=instance,
        tags={"dagster/asset_partition_range_start": cultures[0], "dagster/asset_partition_range_end": cultures[-1]},
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2].split(","), sys.argv[3].split(","))
