# yaml-language-server: $schema=sitemap.schema.json
#
# What your site has. Paths start at this file's folder. ${NAME} and ${NAME:-default} read the environment.
# `sitemap-pipeline check` tries it, and `sitemap-pipeline generate` publishes.

settings:                               # starting values; saved settings win
  canonical_origin: https://example.com # your site's scheme and host

# store: s3://my-bucket/sitemaps        # or a folder; the default is .sitemap/store
# environment: ${SITE_ENV:-production}  # anything else is staging, which crawlers are kept out of
# base_path: /docs                      # if the site lives below a path

# databases:
#   main: ${DATABASE_URL}               # postgresql://..., mariadb://..., sqlite:///site.db

cultures:                               # the first is the default culture
  en-US: {prefix: ""}                   # at the root
  # de-DE: {prefix: /de}
  # de-AT: {prefix: /at, fallback: de-DE}
  # fr-FR: {origin: "https://example.fr"}

sources:                                # on a duplicate URL the earlier source wins
  static:
    pages: [/, /about]

  # products:                           # every row exists in every culture
  #   query: select id, slug, updated_at as lastmod from products where is_public
  #   key: id
  #   path: /products/{slug}            # or by culture: {default: "/products/{slug}", de-DE: "/produkte/{slug_de}"}

  # help:                               # a culture column: rows with the same key are translations
  #   query: select topic_id, culture, slug, edited_at as lastmod from help_texts
  #   key: topic_id
  #   path: /help/{slug}

  # old:                                # an existing sitemap, a list of URLs, CSV or Parquet
  #   file: sitemap.xml

# robots:
#   disallow: [/cart, "/*?sort="]       # also left out of the sitemaps
