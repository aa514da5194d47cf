FROM python:3.12-bookworm AS build
# requirements.txt builds llama.cpp for every CPU. `--build-arg CMAKE_ARGS=-DGGML_NATIVE=ON` builds it for this one alone.
ARG CMAKE_ARGS=""
COPY requirements.txt /tmp/
RUN if [ -n "$CMAKE_ARGS" ]; then sed -i 's/ -C .*//' /tmp/requirements.txt; fi \
    && python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --requirement /tmp/requirements.txt

FROM node:24-bookworm-slim AS node

FROM eclipse-temurin:25-jre-jammy AS java

FROM python:3.12-slim-bookworm
# tini holds the container's variables. Run from a file that its user cannot read, it keeps them from that user.
# Debian drops old versions of its packages, so pins would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini libgomp1 git \
    && rm -rf /var/lib/apt/lists/* \
    && chmod 0711 /usr/bin/tini \
    && useradd --create-home --uid 1000 craftdeck \
    && install -d -o 1000 -g 1000 /home/craftdeck/data /home/craftdeck/.cache
COPY --from=node /usr/local /opt/node
COPY --from=java /opt/java/openjdk /opt/java/openjdk
COPY --from=build /opt/venv /opt/venv
COPY --chown=1000:1000 . /app

ENV PATH=/opt/venv/bin:/opt/node/bin:/opt/java/openjdk/bin:$PATH \
    HOME=/home/craftdeck \
    CRAFTDECK_HOST=0.0.0.0 \
    CRAFTDECK_DATA=/home/craftdeck/data
USER 1000
WORKDIR /app
EXPOSE 7860 25565
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('PORT') or 7860)); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
# `env` sheds any capability with which the runtime could read that file.
ENTRYPOINT ["env", "tini", "--", "python", "/app/app.py"]
