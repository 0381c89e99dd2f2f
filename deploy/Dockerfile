# From the checkout's root: docker build -f deploy/Dockerfile -t proofplay .
FROM python:3.11-slim AS build
# Extras from pyproject.toml, joined by commas, such as `kubernetes` or `celery,rabbitmq`.
ARG EXTRAS=postgres
COPY . /source
RUN python -m venv /opt/proofplay \
    && /opt/proofplay/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/proofplay /opt/proofplay
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/proofplay proofplay \
    && install --directory --owner proofplay --group proofplay --mode 700 /var/lib/proofplay
ENV PATH=/opt/proofplay/bin:$PATH \
    PROOFPLAY_HOME=/var/lib/proofplay/home \
    PROOFPLAY_CACHE=/var/lib/proofplay/cache
USER 10001:10001
WORKDIR /var/lib/proofplay
VOLUME /var/lib/proofplay
CMD ["proofplay", "up"]
