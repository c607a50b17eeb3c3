"""Findings about sitemap files. The gate and the audit share them."""
