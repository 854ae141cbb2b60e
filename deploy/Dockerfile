# Build from the repository's root: docker build -f deploy/Dockerfile -t faultcap .
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/faultcap \
 && /opt/faultcap/bin/pip install --no-cache-dir -c /src/requirements-dev.txt "/src[scaled]"

FROM python:3.11-slim
# A worker needs whatever its targets need. Add Node, PostgreSQL and the like in an image built from this one.
RUN apt-get update \
 && apt-get install -y --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home faultcap
COPY --from=build /opt/faultcap /opt/faultcap
ENV PATH=/opt/faultcap/bin:$PATH FAULTCAP_HOME=/home/faultcap/store FAULTCAP_LOG_LEVEL=info
USER faultcap
WORKDIR /home/faultcap
EXPOSE 8000
ENTRYPOINT ["faultcap"]
CMD ["serve", "--host", "0.0.0.0"]
