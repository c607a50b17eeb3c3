# Build from the top of the checkout: docker build -f docs/deploy/Dockerfile .
FROM python:3.11-slim

COPY pyproject.toml constraints.txt README.md dagster.yaml workspace.yaml /source/
COPY sitemap_pipeline /source/sitemap_pipeline
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[mariadb,celery]' \
    && useradd --create-home sitemap \
    && install -d -o sitemap /dagster /served
COPY --chown=sitemap dagster.yaml workspace.yaml /dagster/

USER sitemap
ENV DAGSTER_HOME=/dagster SITEMAP_SITE=/site/sitemap.yaml
WORKDIR /dagster
EXPOSE 8000
CMD ["sitemap-pipeline", "serve", "--host", "0.0.0.0"]
