# Any image with Go, a shell and CA roots will do.
ARG BUILDER_IMAGE=docker.io/library/golang:1.26

# The builder runs on the host's platform and cross-compiles, so no emulation is needed.
FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=devel
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH GOARM=7 \
    go build -trimpath -buildvcs=false -ldflags "$(sh hack/ldflags.sh $VERSION)" -o /out/berth ./cmd/berth

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/berth /berth
USER 65532:65532
ENTRYPOINT ["/berth"]
