#!/bin/sh
# Builds archives and packages into dist/: dist.sh [PLATFORM...]
set -eu
umask 022

all="linux-amd64 linux-arm64 linux-armv7 windows-amd64"
platforms=${*:-$all}
for platform in $platforms; do
	case " $all " in
	*" $platform "*) ;;
	*) echo "there is no platform $platform; there are: $all" >&2 && exit 2 ;;
	esac
done

# Between tags, the commit's time keeps versions in order.
VERSION=${VERSION:-$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null ||
	TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=0.0.0-%cd.g%h)}
export VERSION="${VERSION#v}" CGO_ENABLED=0
if ! echo "$VERSION" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?'; then
	echo "the version $VERSION is not like 1.2.3 or 1.2.3-rc.1" >&2 && exit 2
fi

mkdir -p dist
work=$(mktemp -d "$PWD/dist/.work.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

build() {
	go build -trimpath -ldflags "-s -w -X $(go list -m)/agent/internal/frontend/cli.release=v$VERSION" -o "$@"
}
export NATIVE="$work/rollcall"
build "$NATIVE" ./cmd/rollcall
# nfpm stays out of go.mod, where every plugin's module would inherit its dependencies.
case $platforms in
*linux*) GOBIN=$work go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 ;;
esac

for platform in $platforms; do (
	name=rollcall-$VERSION-$platform
	export GOOS="${platform%-*}" GOARCH="${platform#*-}" ARCH="${platform#*-}"
	[ "$GOARCH" != armv7 ] || export GOARCH=arm GOARM=7 ARCH=arm7
	echo "building $name"
	build "$work/programs/" ./cmd/...
	packaging/stage.sh "$work/programs" "$work/$name" /usr/local
	if [ "$GOOS" = windows ]; then
		rm -f "dist/$name.zip"
		(cd "$work" && zip -qr "../$name.zip" "$name")
	else
		tar -czf "dist/$name.tar.gz" --owner=0 --group=0 -C "$work" "$name"
		for format in deb rpm; do
			ROOT=$work/$name "$work/nfpm" package --config packaging/nfpm.yaml --packager $format --target dist
		done
	fi
	rm -r "$work/programs" "${work:?}/$name"
); done
cd dist && sha256sum rollcall* >SHA256SUMS
