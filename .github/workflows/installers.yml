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
        os: [ubuntu-22.04, windows-2022, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      SIGNING: ${{ startsWith(matrix.os, 'macos') && secrets.MACOS_CERTIFICATE != '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      # A tag's run sees only its own cache and main's, so run this on main before a release.
      - name: Keep the portable engine between runs
        uses: actions/cache@v4
        with:
          path: |
            ${{ runner.temp }}/c/wheels
            ${{ runner.temp }}/c/*.tar.gz
          key: engine-${{ matrix.os }}-${{ hashFiles('packaging/constraints.txt', 'packaging/engine.cmake', 'packaging/inglenook_build/recipes.py') }}
          restore-keys: engine-${{ matrix.os }}-

      - name: Provide micromamba, which fetches the Vulkan SDK
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2

      - name: Install the Vulkan SDK and Inno Setup
        if: runner.os == 'Windows'
        shell: pwsh
        env:
          SDK: 1.4.357.0
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          $setup = "$env:RUNNER_TEMP\vulkan-sdk.exe"
          Invoke-WebRequest -OutFile $setup "https://sdk.lunarg.com/sdk/download/${env:SDK}/windows/vulkansdk-windows-X64-${env:SDK}.exe"
          & $setup --accept-licenses --default-answer --confirm-command install | Out-Host
          "VULKAN_SDK=C:\VulkanSDK\$env:SDK" >> $env:GITHUB_ENV
          choco install --yes --no-progress innosetup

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
        env:
          # The Vulkan build nests over 200 characters below this, and MSBuild stops at 260.
          INGLENOOK_BUILD_CACHE: ${{ runner.temp }}/c
        run: python run.py package

      - uses: actions/upload-artifact@v4
        with:
          name: inglenook-${{ runner.os }}
          path: dist/
          if-no-files-found: error
