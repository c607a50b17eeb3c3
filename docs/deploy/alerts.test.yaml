# Run with: promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: A site whose runs have stopped is stale, and one whose runs find no change is not.
    interval: 1m
    input_series:
      - {series: 'sitemap_checked_timestamp_seconds{site="stopped"}', values: 0x240}
      - {series: 'sitemap_interval_seconds{site="stopped"}', values: 3600x240}
      - {series: 'sitemap_publication_timestamp_seconds{site="quiet"}', values: 0x240}
      - {series: 'sitemap_checked_timestamp_seconds{site="quiet"}', values: 0+60x240}
      - {series: 'sitemap_interval_seconds{site="quiet"}', values: 3600x240}
    alert_rule_test:
      - {eval_time: 3h, alertname: SitemapStale, exp_alerts: []}
      - eval_time: 3h20m
        alertname: SitemapStale
        exp_alerts:
          - exp_labels: {site: stopped, severity: warning}
            exp_annotations: {summary: The sitemap has missed two runs. `sitemap-pipeline status` says why.}

  - name: A store that fails for five minutes raises an alert, and a short fault does not.
    interval: 1m
    input_series:
      - {series: 'sitemap_store_up{instance="a"}', values: 1 0 0 1 1 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: SitemapStoreFailing, exp_alerts: []}
      - eval_time: 11m
        alertname: SitemapStoreFailing
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: The public app cannot read the store. It serves what it has, and its log names the cause.

  - name: Errors for crawlers raise an alert, however many health probes succeed.
    interval: 1m
    input_series:
      - {series: 'sitemap_requests_total{crawler="other", status="200"}', values: 0+1000x60}
      - {series: 'sitemap_requests_total{crawler="googlebot", status="200"}', values: 0+2x60}
      - {series: 'sitemap_requests_total{crawler="googlebot", status="503"}', values: 0x30 1+1x29}
    alert_rule_test:
      - {eval_time: 30m, alertname: SitemapUnavailable, exp_alerts: []}
      - eval_time: 45m
        alertname: SitemapUnavailable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Over 5% of the answers to crawlers are errors.}

  - name: A large fall and a source that has gone raise alerts. A small fall and a server that is down do not.
    interval: 1m
    input_series:
      - {series: sitemap_publication_number, values: 1x30 2x30}
      - {series: 'sitemap_urls{source="products", culture="en"}', values: 1000x30 700x30}
      - {series: 'sitemap_urls{source="products", culture="de"}', values: 1000x30 900x30}
      - {series: 'sitemap_urls{source="articles", culture="en"}', values: 50x30 stale}
      - {series: 'sitemap_urls{source="static", culture="en"}', values: 4x30 3x30}
      - {series: 'sitemap_publication_number{site="down"}', values: 1x30 stale}
      - {series: 'sitemap_urls{site="down", source="products", culture="en"}', values: 1000x30 stale}
    alert_rule_test:
      - {eval_time: 30m, alertname: SitemapUrlsFell, exp_alerts: []}
      - eval_time: 50m
        alertname: SitemapUrlsFell
        exp_alerts:
          - exp_labels: {source: products, culture: en, severity: warning}
            exp_annotations: {summary: products in en lost over 20% of its URLs within a day.}
          - exp_labels: {source: articles, culture: en, severity: warning}
            exp_annotations: {summary: articles in en lost over 20% of its URLs within a day.}
