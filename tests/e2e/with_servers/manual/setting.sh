#!/usr/bin/env bash
# What the manual's pages take for granted, and what must hold after them. `before:PAGE:SECTION` runs ahead of that
# section's first example.

export PATH=$PROGRAMS:$PATH MC_CONFIG_DIR=$PWD/mc
top=$PWD

hook() { if declare -F "$1" >/dev/null; then "$1"; fi; }

before() { if declare -F "before:$1" >/dev/null; then "before:$1"; else furnished; fi; }

eventually() {
  for _ in {1..600}; do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.2
  done
  "$@"
}

shows() { [[ $("${@:2}") == *"$1"* ]]; }

# For what runs until it is interrupted.
briefly() { timeout 2 "$@" || (($? == 124)); }

bucketsieve() {
  case $1 in
  serve)
    "$BINARY" "$@" &
    server=$!
    eventually curl -f "$BUCKETSIEVE_URL/-/ready"
    ;;
  watch) briefly "$BINARY" "$@" ;;
  *) "$BINARY" "$@" ;;
  esac
}

mc() { if [[ $1 == watch ]]; then briefly mc "$@"; else command mc "$@"; fi; }

stop_server() { kill "$server" && wait "$server"; }

running() {
  bucketsieve serve --data-dir "$top/var/lib/bucketsieve"
  BUCKETSIEVE_TOKEN=$(cat "$top/var/lib/bucketsieve/admin-token")
  export BUCKETSIEVE_TOKEN
}

furnished() {
  running
  bucketsieve target put hook kind=webhook url="$HOOK"
  bucketsieve rule put images bucket=photos target=hook
  SOURCE_TOKEN=$(bucketsieve source put app kind=native --json | jq -r .token)
}

minio() {
  "$REPOSITORY/scripts/server" minio "$top/minio" "$OTHER_PORT" &
  eventually mc alias set store "http://127.0.0.1:$OTHER_PORT" tester tester-secret
  eventually mc mb store/photos
}

# Root may write anywhere, so only this check tells root that a page would fail for another user.
queues_in_scratch_directory() { shows "queue_dir=$top/minio-events" mc admin config get store notify_webhook; }

toolchain() {
  PATH=$("$REPOSITORY/scripts/install-env" "guest-$1")/bin:$PATH
  unset CARGO RUSTC RUSTDOC GOROOT
  export CARGO_TARGET_DIR=$BUILDS/manual-$2
}

before:getting-started() { minio; }
after:getting-started() {
  queues_in_scratch_directory
  eventually shows 'images: delivered' bucketsieve trace photos/cat.jpg
}

before:migration() {
  minio
  running
  mc admin config set store notify_webhook:1 endpoint="$HOOK"
  mc admin service restart store --json
  eventually mc event add store/photos arn:minio:sqs::1:webhook --event put --suffix .jpg
}
after:migration() {
  queues_in_scratch_directory
  echo meow | mc pipe store/photos/cat.jpg
  eventually shows 'delivered' bucketsieve trace photos/cat.jpg
}

before:sources() {
  furnished
  echo secret >secret.txt
}
after:sources() { eventually shows 'images: delivered' bucketsieve trace 'photos/red flower.jpg'; }

before:stores() {
  minio
  running
  bucketsieve target put hook kind=webhook url="$HOOK"
  bucketsieve rule put images bucket=photos target=hook
  echo meow | mc pipe store/photos/cat.jpg
  export ACCESS_KEY=tester
  echo tester-secret >secret.txt
}
after:stores() {
  eventually shows 'images: delivered' bucketsieve trace photos/cat.jpg
  mc mb store/team-a
  echo woof | mc pipe store/team-a/dog.jpg
  eventually shows 'uploads: delivered' bucketsieve trace team-a/dog.jpg
}

before:walkthroughs() {
  minio
  running
  export ACCESS_KEY=tester
  echo tester-secret >secret.txt
}
before:walkthroughs:a-tenant-writes-tests-and-ships-a-filter() {
  eventually shows sieve_shared_store mc event list store/acme-photos
}
after:walkthroughs() {
  eventually shows 'large: delivered' bucketsieve trace acme-photos/dog.jpg
  shows '{"key":"red flower.jpg","size":5000}' bucketsieve filter test large.js upload.json --param min_size:=1000
  shows 'tests="2" failures="0"' cat report.xml
}

before:targets() {
  running
  openssl req -x509 -newkey ed25519 -nodes -subj /CN=authority -keyout ca.key -out ca.pem
}

before:filters:in-rust() { toolchain rust filters; }
after:filters() { shows '"size":5000' bucketsieve dry-run event=put bucket=photos key=cat.jpg size:=5000; }

before:sdk() {
  toolchain rust sdk
  bucketsieve filter new project
  cd project || exit
  ln -sf ../examples.rs src/lib.rs
}
after:sdk() { shows '1 passed' cargo test --lib; }

example() {
  toolchain "$2" abi
  cp -r "$REPOSITORY/filters/examples/$1" "$top/"
  cd "$top/$1" || exit
}
before:abi() { export GOCACHE=$BUILDS/go GOTOOLCHAIN=local ZIG_GLOBAL_CACHE_DIR=$BUILDS/zig XDG_CONFIG_HOME=$top; }
before:abi:assemblyscript() { example assemblyscript node; }
before:abi:c() { example c clang; }
before:abi:go() { example go go && go telemetry off; }
before:abi:zig() { example zig zig; }
after:abi() {
  echo '{"event":"put","bucket":"photos","key":"a b","size":5}' >event.json
  local language
  for language in assemblyscript c go zig; do
    shows '"key":"a b"' bucketsieve filter test "$(find "$top/$language" -name pick.wasm)" event.json
  done
}

before:delivery() {
  furnished
  bucketsieve rule put images bucket=photos target=hook 'filters:=[{"module":"builtin:jq","params":{"program":"error"}}]'
  bucketsieve send --source-token "$SOURCE_TOKEN" event=put bucket=photos key=cat.jpg
  eventually bucketsieve dead-letters get 1
}

after:s3-api() { shows builtin:sample bucketsieve rule get "$RULE"; }
before:s3-api:one-endpoint-for-both() { bucketsieve tenant put acme; }

before:hosting() {
  running
  install -D "$REPOSITORY/tests/released/0.1.0/filter.wasm" filters/thumbs.wasm
  cp filters/thumbs.wasm .
}
after:hosting() {
  stop_server
  BUCKETSIEVE_CONFIG=config.toml running
  shows '"rules":200' jq -c . <(bucketsieve tenant get acme --json)
}

before:operations() { mkdir -p safe/place; }
before:operations:backup() {
  BUCKETSIEVE_TOKEN=$(cat var/lib/bucketsieve/admin-token) bucketsieve target put hook kind=webhook url="$HOOK"
}
after:operations() {
  stop_server
  bucketsieve serve --data-dir var/lib/bucketsieve-new
  shows paused bucketsieve status
}

before:cluster() {
  "$REPOSITORY/scripts/postgres" "$top/postgres" "$OTHER_PORT" &
  POSTGRES=postgres://tester@127.0.0.1:$OTHER_PORT
  eventually psql "$POSTGRES/postgres" -c 'CREATE DATABASE cluster'
}
before:cluster:moving-from-one-machine() {
  stop_server
  unset BUCKETSIEVE_DATABASE
  bucketsieve serve --data-dir "$top/var/lib/bucketsieve"
  BUCKETSIEVE_TOKEN=$BUCKETSIEVE_ADMIN_TOKEN bucketsieve target put hook kind=webhook url="$HOOK"
  stop_server
  psql "$POSTGRES/postgres" -c 'CREATE DATABASE moved' -c 'CREATE DATABASE restored'
  export BUCKETSIEVE_DATABASE=$POSTGRES/moved NEW=$POSTGRES/restored
}
after:cluster() {
  bucketsieve serve --database "$NEW"
  shows paused bucketsieve status
}
