"""The public app. In published mode it loads no Dagster, SQL driver or dataframe library."""
