# From the repository's root: docker build -f deploy/Dockerfile -t cubind:0.1.0 .

FROM mambaorg/micromamba:2-debian12-slim AS build
USER root
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/build/.cache HOME=/build ./dev install /opt/cubind

# The tree needs only glibc. The authorities are for a shared tier with a public certificate.
FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /run/cubind /var/cache/cubind /var/lib/cubind
COPY --from=build /opt/cubind /opt/cubind
COPY deploy/systemd/system/cubind.conf /etc/cubind/cubind.conf
ENV PATH=/opt/cubind/bin:$PATH \
    CUBIND_ADDRESS=unix:/run/cubind/daemon.sock \
    CUBIND_CACHE_DIR=/var/cache/cubind \
    CUBIND_RUNTIME_DIR=/var/lib/cubind
USER 65532:65532
HEALTHCHECK CMD ["cubind", "stats", "--json"]
ENTRYPOINT ["cubind"]
CMD ["serve", "--config", "/etc/cubind/cubind.conf"]
