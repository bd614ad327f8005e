#!/bin/sh
# Lays out an installation: stage.sh PROGRAMS ROOT PREFIX
# PROGRAMS holds what was built, ROOT gets the files, and PREFIX is where they will run from.
# `make install`, the archives, the packages and the image all have this one layout.
set -eu
umask 022
programs=$1 root=$2 prefix=$3
case $prefix in
/*) ;;
*) prefix=$PWD/$prefix ;;
esac

# copy FOLDER copies the files that are named on standard input, with their paths.
copy() {
	rm -rf "$1"
	mkdir -p "$1"
	tar -cf - -T - | tar -xf - --no-same-owner --no-same-permissions -C "$1"
}

mkdir -p "$root/bin"
for source in cmd/*; do
	program=${source#cmd/}$(go env GOEXE)
	# A rename replaces a program that is running, and never shows half of one.
	install -m 755 "$programs/$program" "$root/bin/.$program"
	mv -f "$root/bin/.$program" "$root/bin/$program"
done

doc=$root/share/doc/rollcall
{
	printf '%s\n' README.md CHANGELOG.md CONTRIBUTING.md LICENSE plugins/sdk/rollcall.proto
	find docs conf examples \( -name data -o -name __pycache__ \) -prune -o -type f ! -name '*.jsonl' -print
} | copy "$doc"
packaging/licenses.sh >"$doc/THIRD-PARTY-LICENSES"

# The SDK's source, against which `rollcall scaffold` sets up a new plugin.
module=$(go list -m)
{
	printf '%s\n' go.mod go.sum LICENSE plugins/sdk/rollcall.proto
	go list -deps ./plugins/sdk/... | sed -n "s|^$module/||p" | while read -r package; do
		find "$package" -maxdepth 1 -name '*.go' ! -name '*_test.go'
	done
} | copy "$root/share/rollcall/sdk"

# completion SHELL FILE. For another platform, NATIVE names a rollcall that runs here.
completion() {
	mkdir -p "$(dirname "$root/share/$2")"
	"${NATIVE:-$programs/rollcall}" completion "$1" >"$root/share/$2"
}
if [ "$(go env GOOS)" = windows ]; then
	completion powershell rollcall/completion.ps1
else
	completion bash bash-completion/completions/rollcall
	completion zsh zsh/site-functions/_rollcall
	completion fish fish/vendor_completions.d/rollcall.fish
fi

if [ "$(go env GOOS)" = linux ]; then
	mkdir -p "$root/lib/systemd/system"
	sed "s|/usr/|$prefix/|" packaging/rollcall.service >"$root/lib/systemd/system/rollcall.service"
	install -m 644 packaging/rollcall.toml "$root/share/rollcall/rollcall.toml"
fi
