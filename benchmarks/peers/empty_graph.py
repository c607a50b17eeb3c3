"""The same assets, partitions, checks and Dagster storage as a site's job, with steps that do nothing."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg


def main(sources: int, cultures: list[str], checks: list[str]) -> None:
    warnings.simplefilter("ignore")
    names = [f"source_{number}" for number in range(sources)]

    def empty(key: list[str], deps: list[list[str]], **options: Any) -> dg.AssetsDefinition:
        @dg.asset(key=key, deps=deps, **options)
        def step() -> None:
            pass

        return step

    by_culture = {
        "partitions_def": dg.DynamicPartitionsDefinition(name="cultures"),
        "backfill_policy": dg.BackfillPolicy.single_run(),
    }

    @dg.multi_asset(specs=[dg.AssetSpec(["chunks", name], deps=[["pages", name]]) for name in names])
    def chunks() -> Iterator[Any]:
        yield from (dg.MaterializeResult(asset_key=["chunks", name]) for name in names)

    @dg.multi_asset(
        specs=[dg.AssetSpec("validated", deps=[["chunks", name] for name in names])],
        check_specs=[dg.AssetCheckSpec(check, asset="validated", blocking=True) for check in checks],
    )
    def validated() -> Iterator[Any]:
        yield from (dg.AssetCheckResult(check_name=check, passed=True) for check in checks)
        yield dg.MaterializeResult()

    assets = [*(empty(["pages", name], [], **by_culture) for name in names), chunks, validated]
    assets += [empty(["published"], [["validated"]]), empty(["submitted"], [["published"]])]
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
