# Build it from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11.17-slim-bookworm AS base
# numba trusts its cache only on the CPU that it was compiled for. "generic" is any.
ENV PATH=/opt/trodden/bin:$PATH NUMBA_CPU_NAME=generic

FROM base AS build
COPY --from=ghcr.io/astral-sh/uv:0.14.0 /uv /usr/local/bin/uv
# A container cannot write bytecode.
ENV UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY pyproject.toml README.md ./
RUN uv venv /opt/trodden && uv pip install --python /opt/trodden -r pyproject.toml
COPY models models
COPY streams streams
COPY trodden trodden
RUN uv pip install --python /opt/trodden --no-deps .
RUN NUMBA_CACHE_DIR=/opt/kernels trodden compile && chmod -R a+rX /opt/kernels

FROM base
RUN useradd --uid 10001 --no-create-home trodden
COPY --from=build /opt /opt
USER 10001
EXPOSE 8000
# numba will not even read a cache that it cannot write to, and only /tmp need be writable.
ENV NUMBA_CACHE_DIR=/tmp/kernels
# For the web role's cache of a large catalogue.
ENV XDG_CACHE_HOME=/tmp/cache
ENTRYPOINT ["sh", "-c", "cp -R /opt/kernels/. \"$NUMBA_CACHE_DIR\" && exec trodden \"$@\"", "trodden"]
CMD ["--help"]
