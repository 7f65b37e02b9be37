# No container engine has built or run this. `scripts/check-image --build` tries the build command without one.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --profile dist --path host --root /out

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 9400 --no-create-home bucketsieve \
 && install -d -o bucketsieve -g bucketsieve -m 700 /var/lib/bucketsieve
COPY --from=build /out/bin/bucketsieve /usr/local/bin/
COPY LICENSE host/builtin/NOTICES /usr/share/doc/bucketsieve/
USER 9400
ENV BUCKETSIEVE_LISTEN=0.0.0.0:9400 BUCKETSIEVE_DATA_DIR=/var/lib/bucketsieve
VOLUME /var/lib/bucketsieve
EXPOSE 9400
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:9400/-/healthy"]
ENTRYPOINT ["bucketsieve"]
CMD ["serve"]
