#!/usr/bin/env bash
# Submits a run and watches it to its end, with grpcurl and jq. For a farm that serves TLS, leave out -plaintext.
#   PADDOCK_API_KEY=… examples/clients/submit.sh 127.0.0.1:7400 https://example.com/ "Example Domain"
set -euo pipefail
server=$1 url=$2 text=$3

call() {
  # grpcurl fills the key in itself, so `ps` does not show it.
  # shellcheck disable=SC2016
  grpcurl -plaintext -expand-headers -H 'authorization: Bearer ${PADDOCK_API_KEY}' -d @ "$server" "paddock.v1.RunService/$1"
}

# Name your own job in request_id. A call with the same id, sent again after a timeout, gets the same run.
jq -n --arg id "example-$$-$(date +%s)" --arg url "$url" --arg text "$text" \
  '{request_id: $id, spec: {url: $url, steps: [{check: {text: $text}}]}}' |
  call SubmitRun | jq '{id: .run.id}' |
  call WatchRun | jq -r 'if .step then "step \(.step.step): \(.step.action | @json)" else .ended.status end'
