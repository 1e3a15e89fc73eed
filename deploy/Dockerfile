# From the repository's root: docker build -f deploy/Dockerfile -t cpsr .
FROM python:3.13-slim AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/cpsr/venv UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON=python3
WORKDIR /source
RUN python3 -m venv /source/.uv && /source/.uv/bin/pip install --quiet "uv>=0.14,<0.15"
COPY pyproject.toml uv.lock /source/
RUN /source/.uv/bin/uv sync --locked --no-dev --no-install-project --no-build \
    --extra msk --extra registry --no-install-package faust-streaming
COPY . /source/
# Faust has no wheel for Arm. There it is built from its locked source, as pure Python.
RUN NO_CYTHON=1 /source/.uv/bin/uv sync --locked --no-dev --no-editable \
    --extra msk --extra registry
COPY deploy/image /opt/cpsr/bin
RUN . /opt/cpsr/bin/choose-cpu.sh \
    && NUMBA_CACHE_DIR=/opt/cpsr/kernels /opt/cpsr/venv/bin/python /opt/cpsr/bin/compile_kernels.py \
    && chmod -R a+rX /opt/cpsr

FROM python:3.13-slim
COPY --from=build /opt/cpsr /opt/cpsr
ENV PATH=/opt/cpsr/bin:$PATH CPSR_KB=/kb CPSR_WEB_HOST=0.0.0.0
USER 10001:10001
WORKDIR /tmp
EXPOSE 6066
ENTRYPOINT ["cpsr"]
CMD ["worker"]
