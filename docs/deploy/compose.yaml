# The recipe of ../deployment.md. Both ports are on loopback: put nginx before 8000, and never publish 3000.
name: sitemap-pipeline

x-app: &app
  build: {context: ../.., dockerfile: docs/deploy/Dockerfile}
  init: true
  restart: unless-stopped
  volumes: [&site "${SITE_FOLDER:?the folder that holds sitemap.yaml}:/site:ro"]

x-s3: &s3
  SITEMAP_STORE: ${SITEMAP_STORE:?such as s3://my-bucket/sitemaps}
  AWS_DEFAULT_REGION: ${AWS_DEFAULT_REGION:-us-east-1}
  AWS_ENDPOINT_URL:

x-pipeline: &pipeline
  <<: *app
  environment:
    <<: *s3
    AWS_ACCESS_KEY_ID: ${PIPELINE_KEY_ID:?}
    AWS_SECRET_ACCESS_KEY: ${PIPELINE_SECRET:?}
    DATABASE_URL:
    DAGSTER_POSTGRES_URL: postgresql://dagster:${DAGSTER_PASSWORD:?}@postgres/dagster

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: dagster, POSTGRES_PASSWORD: "${DAGSTER_PASSWORD:?}"}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, dagster], interval: 2s, retries: 30}

  # Creates Dagster's tables once, so that the next two do not race to.
  setup:
    <<: *pipeline
    restart: "no"
    command: [sitemap-pipeline, home]
    depends_on: {postgres: {condition: service_healthy}}

  daemon:
    <<: *pipeline
    command: [dagster-daemon, run]
    depends_on: {setup: {condition: service_completed_successfully}}

  webserver:
    <<: *pipeline
    command: [dagster-webserver, --host, 0.0.0.0]
    depends_on: {setup: {condition: service_completed_successfully}}
    ports: ["127.0.0.1:3000:3000"]

  public:
    <<: *app
    command: [sitemap-pipeline, serve, --host, 0.0.0.0, --workers, "2"]
    environment:
      <<: *s3
      AWS_ACCESS_KEY_ID: ${SERVER_KEY_ID:?}
      AWS_SECRET_ACCESS_KEY: ${SERVER_SECRET:?}
      TMPDIR: /served
    # The app keeps its last settings in TMPDIR, so that robots.txt outlasts a restart while the store is down.
    volumes: [*site, "served:/served"]
    ports: ["127.0.0.1:8000:8000"]

volumes:
  postgres:
  served:
