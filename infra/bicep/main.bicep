// Everything that the function app needs. events.bicep follows, once the code is deployed.

@description('The function app\'s name, which must be unique in Azure.')
@minLength(2)
@maxLength(32)
param appName string

param location string = resourceGroup().location

@description('How long an ended run is kept. 0 is for ever.')
@minValue(0)
param retentionDays int = 45

@allowed([2048, 4096])
param instanceMemoryMB int = 2048

@minValue(1)
@maxValue(1000)
param maximumInstanceCount int = 40

@description('The container, in the data account, that the blob-triggered function watches.')
param blobContainer string = ''

@description('An app registration\'s client id. With it, callers sign in with Entra instead of sending a key.')
param entraClientId string = ''

@description('The object ids of the users and identities that may sign in.')
param entraPrincipals array = []

@description('Who gets alerts by e-mail. With none, there is no Logic App.')
param alertEmails array = []

@description('The geography in which Communication Services keeps e-mail data.')
param emailDataLocation string = 'United States'

@description('The object id of the Entra user or group that administers Azure SQL. With none, there is no database.')
param sqlAdminObjectId string = ''

var token = uniqueString(resourceGroup().id, appName)
var sendsEmail = !empty(alertEmails)

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${appName}-identity'
  location: location
}

// The app's own writes would raise an event each, so its state and the users' files are kept apart.
module hostAccount 'modules/storage.bicep' = {
  name: '${appName}-host-storage'
  params: {
    name: 'host${token}'
    location: location
    containers: ['headrace-package']
    queues: ['headrace-events']
    principalId: identity.properties.principalId
    roles: ['blobOwner', 'queueContributor', 'tableContributor']
  }
}

module dataAccount 'modules/storage.bicep' = {
  name: '${appName}-data-storage'
  params: {
    name: 'data${token}'
    location: location
    containers: empty(blobContainer) ? [] : [blobContainer]
    queues: []
    principalId: identity.properties.principalId
    // The blob trigger's connection needs both of the latter.
    roles: empty(blobContainer) ? ['blobContributor'] : ['blobOwner', 'queueContributor']
  }
}

module vault 'modules/vault.bicep' = {
  name: '${appName}-vault'
  params: {
    name: 'vault-${token}'
    location: location
    principalId: identity.properties.principalId
  }
}

module monitoring 'modules/monitoring.bicep' = {
  name: '${appName}-monitoring'
  params: {
    appName: appName
    location: location
    principalId: identity.properties.principalId
  }
}

module topics 'modules/topics.bicep' = {
  name: '${appName}-topics'
  params: {
    appName: appName
    location: location
    dataAccountId: dataAccount.outputs.id
    hostAccountName: hostAccount.outputs.name
  }
}

module email 'modules/email.bicep' = if (sendsEmail) {
  name: '${appName}-email'
  params: {
    name: 'email-${token}'
    location: location
    dataLocation: emailDataLocation
    recipients: alertEmails
    vaultName: vault.outputs.name
  }
}

module sql 'modules/sql.bicep' = if (!empty(sqlAdminObjectId)) {
  name: '${appName}-sql'
  params: {
    name: 'sql-${token}'
    location: location
    adminObjectId: sqlAdminObjectId
  }
}

module app 'modules/app.bicep' = {
  name: '${appName}-app'
  dependsOn: [email]
  params: {
    name: appName
    location: location
    identityId: identity.id
    packageUrl: '${hostAccount.outputs.endpoints.blob}headrace-package'
    instanceMemoryMB: instanceMemoryMB
    maximumInstanceCount: maximumInstanceCount
    entraClientId: entraClientId
    // An empty list would admit the whole tenant.
    entraPrincipals: concat([identity.properties.principalId], entraPrincipals)
    settings: {
      AZURE_CLIENT_ID: identity.properties.clientId
      AzureWebJobsStorage__credential: 'managedidentity'
      AzureWebJobsStorage__clientId: identity.properties.clientId
      AzureWebJobsStorage__blobServiceUri: hostAccount.outputs.endpoints.blob
      AzureWebJobsStorage__queueServiceUri: hostAccount.outputs.endpoints.queue
      AzureWebJobsStorage__tableServiceUri: hostAccount.outputs.endpoints.table
      APPLICATIONINSIGHTS_CONNECTION_STRING: monitoring.outputs.connectionString
      APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'Authorization=AAD;ClientId=${identity.properties.clientId}'
      PYTHON_THREADPOOL_THREAD_COUNT: '32'
      HEADRACE_FACTORY: 'factory'
      HEADRACE_RETENTION_DAYS: string(retentionDays)
      HEADRACE_ACCESS: empty(entraClientId) ? 'key' : 'entra'
      HEADRACE_BLOB_CONTAINER: blobContainer
      HEADRACE_BLOB_STORAGE__credential: 'managedidentity'
      HEADRACE_BLOB_STORAGE__clientId: identity.properties.clientId
      HEADRACE_BLOB_STORAGE__blobServiceUri: dataAccount.outputs.endpoints.blob
      HEADRACE_BLOB_STORAGE__queueServiceUri: dataAccount.outputs.endpoints.queue
      ALERT_EMAIL_URL: sendsEmail ? '@Microsoft.KeyVault(SecretUri=${vault.outputs.url}secrets/alert-email-url/)' : ''
    }
  }
}

output url string = app.outputs.url
output consoleUrl string = '${app.outputs.url}/console'
output identityName string = identity.name
output identityPrincipalId string = identity.properties.principalId
output vaultUrl string = vault.outputs.url
output dataUrl string = dataAccount.outputs.endpoints.blob
output customEventsUrl string = topics.outputs.customEventsUrl
output sqlServer string = empty(sqlAdminObjectId) ? '' : 'sql-${token}${environment().suffixes.sqlServerHostname}'
