param name string
param location string
param identityId string
param packageUrl string
param instanceMemoryMB int
param maximumInstanceCount int
param entraClientId string
param entraPrincipals array
param settings object

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: '${name}-plan'
  location: location
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identityId}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identityId
    functionAppConfig: {
      runtime: { name: 'python', version: '3.14' }
      scaleAndConcurrency: {
        instanceMemoryMB: instanceMemoryMB
        maximumInstanceCount: maximumInstanceCount
        // Python's default is 1, which would start an instance for each request that overlaps another.
        triggers: { http: { perInstanceConcurrency: 16 } }
      }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packageUrl
          authentication: {
            type: 'UserAssignedIdentity'
            userAssignedIdentityResourceId: identityId
          }
        }
      }
    }
  }
}

var entra = {
  platform: { enabled: true }
  httpSettings: { requireHttps: true }
  globalValidation: {
    requireAuthentication: true
    unauthenticatedClientAction: 'RedirectToLoginPage'
    redirectToProvider: 'azureactivedirectory'
    // A callback has its own token. Event Grid, and az's check after deploying, send a host key.
    excludedPaths: ['/api/callbacks/*', '/runtime/webhooks/*', '/admin/host/status']
  }
  identityProviders: {
    azureActiveDirectory: {
      enabled: true
      registration: {
        clientId: entraClientId
        openIdIssuer: '${environment().authentication.loginEndpoint}${tenant().tenantId}/v2.0'
      }
      validation: {
        allowedAudiences: [entraClientId, 'api://${entraClientId}']
        defaultAuthorizationPolicy: { allowedPrincipals: { identities: entraPrincipals } }
      }
    }
  }
}

resource authentication 'Microsoft.Web/sites/config@2023-12-01' = {
  parent: app
  name: 'authsettingsV2'
  properties: empty(entraClientId) ? { platform: { enabled: false } } : entra
}

module merged 'settings.bicep' = {
  name: '${name}-settings'
  dependsOn: [authentication]
  params: {
    appName: app.name
    settings: union(list('${app.id}/config/appsettings', '2023-12-01').properties, settings)
  }
}

output url string = 'https://${app.properties.defaultHostName}'
