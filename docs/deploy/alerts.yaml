# Prometheus alert rules for `sitemap-pipeline serve --metrics-port`. Name this file under rule_files.
groups:
  - name: sitemap
    rules:
      # A run that finds no change makes no publication, so the publication's own age would raise false alarms.
      - alert: SitemapStale
        expr: >
          time() - max by (job, site) (sitemap_checked_timestamp_seconds)
          > 2 * max by (job, site) (sitemap_interval_seconds) + 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The sitemap has missed two runs. `sitemap-pipeline status` says why.

      - alert: SitemapStoreFailing
        expr: sitemap_store_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The public app cannot read the store. It serves what it has, and its log names the cause.

      # Health probes and people are left out. This also catches a store whose current publication has lost its files.
      - alert: SitemapUnavailable
        expr: >
          sum by (job) (rate(sitemap_requests_total{status=~"5..", crawler!="other"}[30m]))
          > 0.05 * sum by (job) (rate(sitemap_requests_total{crawler!="other"}[30m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the answers to crawlers are errors.

      # Today's count is compared with the last day's highest. A source or culture that has gone has no series, so the
      # `or` gives it the count 0, but only while the server still reports a publication.
      - alert: SitemapUrlsFell
        expr: >
          (
            max by (job, site, source, culture) (sitemap_urls)
            or 0 * max by (job, site, source, culture) (max_over_time(sitemap_urls[1d]))
              and on (job, site) sitemap_publication_number
          )
          < 0.8 * max by (job, site, source, culture) (max_over_time(sitemap_urls[1d]) >= 20)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} in {{ $labels.culture }} lost over 20% of its URLs within a day."
