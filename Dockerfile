# Untested: no test builds or runs this image. See docs/operations.md.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X $(go list -m)/cmd/cli.release=$VERSION" -o /espalier ./cmd/espalier \
	&& mkdir /data

FROM scratch
# For webhooks, mail and bridges over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /espalier /src/LICENSE /
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["/espalier"]
CMD ["serve", "--listen", "0.0.0.0:8000", "--data", "/data"]
