name: Installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  installer:
    strategy:
      fail-fast: false
      matrix:
        # A bundle runs on no older glibc than it was built on.
        os: [ubuntu-22.04, windows-2022, macos-14]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      INGLENOOK_BUILD_CACHE: ${{ github.workspace }}/build/cache
      SIGNING: ${{ matrix.os == 'macos-14' && secrets.MACOS_CERTIFICATE != '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Keep the portable engine between runs
        uses: actions/cache@v4
        with:
          path: |
            build/cache/wheels
            build/cache/*.tar.gz
            build/cache/*.gguf
          key: engine-${{ matrix.os }}-${{ hashFiles('packaging/constraints.txt', 'packaging/engine.cmake', 'packaging/inglenook_build/recipes.py') }}
          restore-keys: engine-${{ matrix.os }}-

      - name: Provide micromamba, which fetches the Vulkan SDK
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2

      - name: Install the Vulkan SDK and Inno Setup
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          choco install --yes --no-progress vulkan-sdk innosetup
          "VULKAN_SDK=$([Environment]::GetEnvironmentVariable('VULKAN_SDK', 'Machine'))" >> $env:GITHUB_ENV

      - name: Unlock the signing certificate
        if: env.SIGNING == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          keychain=$RUNNER_TEMP/signing.keychain-db
          base64 --decode <<< "$CERTIFICATE" > "$RUNNER_TEMP/certificate.p12"
          security create-keychain -p "$PASSWORD" "$keychain"
          security set-keychain-settings "$keychain"
          security unlock-keychain -p "$PASSWORD" "$keychain"
          security import "$RUNNER_TEMP/certificate.p12" -k "$keychain" -P "$PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -k "$PASSWORD" "$keychain"
          security list-keychains -d user -s "$keychain"
          echo "INGLENOOK_SIGN_IDENTITY=Developer ID Application" >> "$GITHUB_ENV"

      - name: Build, run the smoke test, and wrap
        run: python run.py package

      - uses: actions/upload-artifact@v4
        with:
          name: inglenook-${{ runner.os }}
          path: dist/
          if-no-files-found: error
