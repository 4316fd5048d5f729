name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: Y
          MSSQL_SA_PASSWORD: Only-for-tests-1
        ports: ["127.0.0.1:1433:1433"]
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Only-for-tests-1 -Q 'SELECT 1'"
          --health-interval 5s --health-retries 30
    env:
      HEADRACE_TEST_SQLSERVER: Server=127.0.0.1,1433;User ID=sa;Password=Only-for-tests-1;TrustServerCertificate=True
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install Microsoft's ODBC driver
        run: |
          curl -fsSLO https://packages.microsoft.com/config/ubuntu/24.04/packages-microsoft-prod.deb
          sudo dpkg -i --force-confold packages-microsoft-prod.deb && rm packages-microsoft-prod.deb
          sudo apt-get update -qq
          sudo ACCEPT_EULA=Y apt-get install -y -qq msodbcsql18
      - run: .ci/run

  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python dev.py demo
      - run: python dev.py test -m "not slow"
