FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN hack/lib/static-build /out

FROM scratch
COPY --from=build /out/jobset-controller /manager
COPY --from=build /out/in-place-restart-agent /in-place-restart-agent
USER 65532:65532
ENTRYPOINT ["/manager"]
