curl --silent --show-error --fail-with-body "$CRIER_URL/apps/crier/events" \
  --header "Authorization: Bearer $CRIER_APP_SECRET" \
  --header 'Content-Type: application/json' \
  --data '{"channel":"news","name":"update","data":{"price":19.99}}'
