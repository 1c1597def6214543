# The REST routes, read by grpc-gateway, by the OpenAPI generator and by the gateway. Run `make generate` after a change.
type: google.api.Service
config_version: 3

http:
  rules:
    - selector: reins.supervise.v1.SuperviseService.ListPending
      get: /v1/pending
    - selector: reins.supervise.v1.SuperviseService.GetPending
      get: /v1/pending/{id}
      response_body: pending
    - selector: reins.supervise.v1.SuperviseService.Decide
      post: /v1/pending/{id}/decision
      body: decision
      response_body: pending
    - selector: reins.supervise.v1.SuperviseService.GetTrace
      get: /v1/pending/{id}/trace
      response_body: trace
    - selector: reins.supervise.v1.SuperviseService.WatchInbox
      get: /v1/events
      response_body: event

    - selector: reins.runtime.v1.RuntimeService.CreateAsk
      post: /v1/asks
      body: "*"
      response_body: pending
    - selector: reins.runtime.v1.RuntimeService.ClaimAsk
      post: /v1/asks/{id}/claim
      body: "*"
    - selector: reins.runtime.v1.RuntimeService.ReportAsk
      post: /v1/asks/{id}/result
      body: "*"
      response_body: pending
    - selector: reins.runtime.v1.RuntimeService.WithdrawAsk
      post: /v1/asks/{id}/withdraw
      body: "*"
      response_body: pending
    - selector: reins.runtime.v1.RuntimeService.ListAgents
      get: /v1/agents
    - selector: reins.runtime.v1.RuntimeService.ApplyAgent
      put: /v1/agents/{agent}
      body: plan
      response_body: agent
    - selector: reins.runtime.v1.RuntimeService.GetAgent
      get: /v1/agents/{agent}
      response_body: agent
    - selector: reins.runtime.v1.RuntimeService.DeleteAgent
      delete: /v1/agents/{agent}
    - selector: reins.runtime.v1.RuntimeService.StartAgent
      post: /v1/agents/{agent}/start
      body: "*"
      response_body: agent
    - selector: reins.runtime.v1.RuntimeService.StopAgent
      post: /v1/agents/{agent}/stop
      body: "*"
    - selector: reins.runtime.v1.RuntimeService.WatchAgent
      get: /v1/agents/{agent}/events
      response_body: event
    - selector: reins.runtime.v1.RuntimeService.RunCommand
      post: /v1/agents/{agent}/sandbox/commands
      body: "*"
    - selector: reins.runtime.v1.RuntimeService.ReadFile
      get: /v1/agents/{agent}/sandbox/file
    - selector: reins.runtime.v1.RuntimeService.WriteFile
      post: /v1/agents/{agent}/sandbox/file
      body: "*"
    - selector: reins.runtime.v1.RuntimeService.ListFiles
      get: /v1/agents/{agent}/sandbox/files
    - selector: reins.runtime.v1.RuntimeService.WatchFiles
      get: /v1/agents/{agent}/sandbox/changes
      response_body: report
    - selector: reins.runtime.v1.RuntimeService.CheckpointSandbox
      post: /v1/agents/{agent}/sandbox/checkpoints
      body: "*"
      response_body: checkpoint
    - selector: reins.runtime.v1.RuntimeService.ListSandboxCheckpoints
      get: /v1/agents/{agent}/sandbox/checkpoints
    - selector: reins.runtime.v1.RuntimeService.RestoreSandbox
      post: /v1/agents/{agent}/sandbox/checkpoints/{id}/restore
      body: "*"
    - selector: reins.runtime.v1.RuntimeService.DeleteSandboxCheckpoint
      delete: /v1/agents/{agent}/sandbox/checkpoints/{id}
    - selector: reins.runtime.v1.RuntimeService.ListSessions
      get: /v1/agents/{agent}/sessions
    - selector: reins.runtime.v1.RuntimeService.GetSession
      get: /v1/agents/{agent}/sessions/{session}
      response_body: session
    - selector: reins.runtime.v1.RuntimeService.ConfigureSession
      put: /v1/agents/{agent}/sessions/{session}
      body: settings
      response_body: session
    - selector: reins.runtime.v1.RuntimeService.GetSessionContext
      get: /v1/agents/{agent}/sessions/{session}/context
      response_body: context
    - selector: reins.runtime.v1.RuntimeService.ResetSession
      post: /v1/agents/{agent}/sessions/{session}/reset
      body: "*"
      response_body: session
    - selector: reins.runtime.v1.RuntimeService.SubmitTurn
      post: /v1/agents/{agent}/sessions/{session}/turns
      body: "*"
      response_body: turn
    - selector: reins.runtime.v1.RuntimeService.ListTurns
      get: /v1/agents/{agent}/sessions/{session}/turns
    - selector: reins.runtime.v1.RuntimeService.GetTurn
      get: /v1/agents/{agent}/sessions/{session}/turns/{turn_id}
      response_body: turn
    - selector: reins.runtime.v1.RuntimeService.GetTurnTrace
      get: /v1/agents/{agent}/sessions/{session}/turns/{turn_id}/trace
      response_body: trace
    - selector: reins.runtime.v1.RuntimeService.SteerTurn
      post: /v1/agents/{agent}/sessions/{session}/turns/{turn_id}/steer
      body: "*"
      response_body: turn
    - selector: reins.runtime.v1.RuntimeService.CancelTurn
      post: /v1/agents/{agent}/sessions/{session}/turns/{turn_id}/cancel
      body: "*"
      response_body: turn
    - selector: reins.runtime.v1.RuntimeService.CreateToken
      post: /v1/tokens
      body: "*"
    - selector: reins.runtime.v1.RuntimeService.ListTokens
      get: /v1/tokens
    - selector: reins.runtime.v1.RuntimeService.RevokeToken
      post: /v1/tokens/{id}/revoke
      body: "*"
      response_body: token
    - selector: reins.runtime.v1.RuntimeService.GetIdentity
      get: /v1/identity
      response_body: token
    - selector: reins.runtime.v1.RuntimeService.ListReplicas
      get: /v1/replicas
    - selector: reins.runtime.v1.RuntimeService.ForgetReplica
      post: /v1/replicas/{id}/forget
      body: "*"

    - selector: reins.audit.v1.AuditService.ListEntries
      get: /v1/audit/entries
    - selector: reins.audit.v1.AuditService.WatchEntries
      get: /v1/audit/events
      response_body: entry
    - selector: reins.audit.v1.AuditService.RecordEvents
      post: /v1/audit/events
      body: "*"
    - selector: reins.audit.v1.AuditService.GetKeys
      get: /v1/audit/keys
    - selector: reins.audit.v1.AuditService.GetCheckpoint
      get: /v1/audit/checkpoint
    - selector: reins.audit.v1.AuditService.ExportEntries
      get: /v1/audit/export
    - selector: reins.audit.v1.AuditService.GetProof
      get: /v1/audit/proof
      response_body: receipt
    - selector: reins.audit.v1.AuditService.GetReceipt
      get: /v1/audit/receipts/{pending_id}
      response_body: receipt
