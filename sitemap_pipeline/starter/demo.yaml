# yaml-language-server: $schema=sitemap.schema.json
#
# A B2B catalogue of industrial parts, in five cultures. All of its data is made up.

store: ${SITEMAP_STORE:-.sitemap/store}
databases:
  main: sqlite:///catalogue.db

cultures:
  en-US: {prefix: ""}
  de-DE: {prefix: /de}
  fr-FR: {prefix: /fr}
  es-419: {prefix: /es, hreflang: es}   # search engines do not understand es-419
  ja-JP: {prefix: /ja}
  pt-BR: {prefix: /pt, interface: false} # published only when the cultures setting names it

sources:
  static:
    description: Landing pages.
    pages: [{path: /, priority: 1.0}, /about, /contact, /terms, {path: /pricing, priority: 0.9}]

  categories:
    description: The category tree. Retired branches are hidden with all that is below them.
    query: select id, path, updated_at as lastmod, retired as hidden, retired as hide_children from categories
    key: id
    path: /categories/{path}
    changefreq: weekly

  catalogs:
    description: Suppliers' public catalogs.
    query: >
      select c.id, c.slug, s.slug as company, c.updated_at as lastmod
      from catalogs c join companies s on s.id = c.company_id
      where c.is_public and s.is_active
    key: id
    path: /companies/{company}/catalogs/{slug}

  companies:
    description: Active suppliers.
    query: select id, slug, logo as images, updated_at as lastmod from companies where is_active
    key: id
    path: /companies/{slug}

  communities:
    description: Public communities. All are private so far, so this source has no file.
    query: select id, slug, updated_at as lastmod from communities where is_public
    key: id
    path: /communities/{slug}

  products:
    description: Products of active suppliers, with their photos and videos.
    query: >
      select p.id, p.slug, p.images, p.videos, p.updated_at as lastmod
      from products p join companies s on s.id = p.company_id
      where p.is_public and s.is_active
    key: id
    path: /products/{slug}
    changefreq: weekly

  users:
    description: Members who chose a public profile.
    query: select id, handle, updated_at as lastmod from users where is_active and has_public_profile
    key: id
    path: /members/{handle}
    priority: 0.3

  help:
    description: Help topics, each in the cultures that it has been translated into.
    query: select topic_id, culture, slug, edited_at as lastmod from help_texts
    key: topic_id
    path: /help/{slug}
    timezone: Europe/Berlin

  newsroom:
    description: Announcements. Those under 48 hours old are also in a news file.
    query: select id, slug, title as news_title, published_at as news_date, published_at as lastmod from articles
    key: id
    path: /news/{slug}
    cultures: [en-US]
    news: {name: Example Parts Newsroom}

robots:
  disallow: [/cart, /account, "/*?sort="]

settings:
  canonical_origin: https://example.com
