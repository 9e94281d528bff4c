# From the repository's root:  docker build -f deploy/Dockerfile -t orchard-gym:0.1.0 .
# The base needs Python 3.11 or later, with pip 22.3 or later.
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

COPY . /source
RUN python3 -m venv --without-pip /opt/orchard-gym \
    && python3 -m pip --python /opt/orchard-gym/bin/python install --no-cache-dir \
        --constraint /source/constraints.txt '/source[k8s,serve]'

# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["/opt/orchard-gym/bin/orchard-gym", "serve", "--runtime", "kubernetes", "--host", "0.0.0.0"]
