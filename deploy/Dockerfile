# From the root of the checkout:  docker build -f deploy/Dockerfile -t thumper .
FROM --platform=$BUILDPLATFORM golang:1.26 AS source
ARG TARGETOS TARGETARCH
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-shop
RUN go build -C examples -trimpath -ldflags="-s -w" -o /out/shop ./shop

FROM source AS build
ARG VERSION=""
RUN go build -trimpath -ldflags="-s -w -X main.version=$VERSION" -o /out/thumper ./cmd/thumper && mkdir /out/state

# The sample shop, for compose.yml.
FROM gcr.io/distroless/static-debian13:nonroot AS shop
COPY --from=build-shop /out/shop /usr/bin/shop
ENTRYPOINT ["/usr/bin/shop"]

FROM gcr.io/distroless/static-debian13:nonroot AS thumper
COPY --from=build /out/thumper /usr/bin/thumper
COPY --from=build --chown=65532:65532 /out/state /var/lib/thumper
# By number, so that Kubernetes can verify that it is not root.
USER 65532:65532
VOLUME /var/lib/thumper
EXPOSE 9742
ENV THUMPER_LISTEN=:9742 THUMPER_STATE=/var/lib/thumper
ENTRYPOINT ["/usr/bin/thumper"]
# To run without a config file, set THUMPER_URL and give the command "serve".
CMD ["serve", "--config=/etc/thumper/thumper.yml"]
