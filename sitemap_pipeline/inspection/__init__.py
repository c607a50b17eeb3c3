"""Questions about a set of sitemaps: check, explain, export and audit."""
