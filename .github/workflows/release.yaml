# Publishes the release of a tag. docs/contributing.md#making-a-release says what it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  IMAGE: ${{ vars.IMAGE }}

defaults:
  run:
    shell: bash # Named, it has pipefail.

jobs:
  # The two jobs that run the project's code on the runner can neither publish nor sign.
  files:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.11"
      - name: Check the image's address before the tests, which take long
        run: |
          [[ $IMAGE == */*/* && $IMAGE != *:* ]] && exit
          echo "::error::Set the repository variable IMAGE to REGISTRY/OWNER/NAME, with no tag"
          exit 1
      - run: make release IMAGE="$IMAGE" TAG="$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: dist
          path: dist
          if-no-files-found: error

  test:
    needs: files
    permissions:
      contents: read
    uses: ./.github/workflows/test.yaml

  registry:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
      id-token: write # For signing without a key.
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          name: dist
          path: dist
      - uses: docker/setup-qemu-action@29109295f81e9208d7d86ff1c6c12d2833863392 # v3.6.0
      - uses: sigstore/cosign-installer@faadad0cce49287aee09b3a48701e75088a2c6ad # v4.0.0
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - name: Push and sign the image, with its SBOM and provenance
        run: |
          docker buildx create --use
          docker buildx build --push --platform linux/amd64,linux/arm64 \
            --sbom=true --provenance=mode=max --metadata-file "$RUNNER_TEMP/image.json" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" \
            --tag "$IMAGE:${GITHUB_REF_NAME#v}" .
          digest=$(jq --exit-status --raw-output '."containerimage.digest"' "$RUNNER_TEMP/image.json")
          cosign sign --yes --recursive "$IMAGE@$digest"
      - name: Push and sign the chart
        run: |
          helm push dist/sweeplet-*.tgz "oci://${IMAGE%/*}/charts" 2>&1 | tee "$RUNNER_TEMP/chart.log"
          digest=$(grep --only-matching --max-count 1 'sha256:[0-9a-f]*' "$RUNNER_TEMP/chart.log")
          cosign sign --yes "${IMAGE%/*}/charts/sweeplet@$digest"

  # Last, so that no release names an image that is not there.
  release:
    needs: registry
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      id-token: write # For signing without a key.
    steps:
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          name: dist
          path: dist
      - uses: sigstore/cosign-installer@faadad0cce49287aee09b3a48701e75088a2c6ad # v4.0.0
      - run: cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag \
            --title "Sweeplet $version" --notes-file - <<END
          The [changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md) has the upgrade steps.

          - Image: \`$IMAGE:$version\`
          - Chart: \`oci://${IMAGE%/*}/charts/sweeplet\`
          END
