package auth

import (
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// The services that call the runtime.
const (
	SuperviseService = "supervise"
	AuditService     = "audit"
)

// rule says who may call one RPC. An RPC with no rule is refused.
type rule struct {
	// open RPCs need no credential: they tell nothing private, or check a proof that the request holds.
	open bool
	// scopes lists scopes of which any one is enough.
	scopes []string
	// root admits only the server's first token.
	root bool
	// services admits these services' credentials and no token.
	services []string
}

func anyOf(scopes ...string) rule { return rule{scopes: scopes} }

var rules = map[string]rule{
	"/grpc.health.v1.Health/Check":                                   {open: true},
	"/grpc.health.v1.Health/List":                                    {open: true},
	"/grpc.health.v1.Health/Watch":                                   {open: true},
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      {open: true},
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": {open: true},

	supervisev1.SuperviseService_ListPending_FullMethodName: anyOf(Read),
	supervisev1.SuperviseService_GetPending_FullMethodName:  anyOf(Read, Ask),
	supervisev1.SuperviseService_GetTrace_FullMethodName:    anyOf(Read),
	supervisev1.SuperviseService_WatchInbox_FullMethodName:  anyOf(Read),

	// Its handler requires the decide scope, so that an attempt without it reaches the audit log.
	supervisev1.SuperviseService_Decide_FullMethodName: anyOf(Scopes()...),
	// Its handler checks Slack's signature.
	supervisev1.SuperviseService_ReceiveSlack_FullMethodName: {open: true},

	auditv1.AuditService_ListEntries_FullMethodName:   anyOf(Audit),
	auditv1.AuditService_WatchEntries_FullMethodName:  anyOf(Audit),
	auditv1.AuditService_RecordEvents_FullMethodName:  anyOf(Audit),
	auditv1.AuditService_GetKeys_FullMethodName:       anyOf(Audit),
	auditv1.AuditService_GetCheckpoint_FullMethodName: anyOf(Audit),
	auditv1.AuditService_ExportEntries_FullMethodName: anyOf(Audit),
	auditv1.AuditService_GetProof_FullMethodName:      anyOf(Audit),
	auditv1.AuditService_GetReceipt_FullMethodName:    anyOf(Audit),

	runtimev1.RuntimeService_ApplyAgent_FullMethodName:       anyOf(Admin),
	runtimev1.RuntimeService_GetAgent_FullMethodName:         anyOf(Run, Read),
	runtimev1.RuntimeService_ListAgents_FullMethodName:       anyOf(Run, Read),
	runtimev1.RuntimeService_StartAgent_FullMethodName:       anyOf(Run),
	runtimev1.RuntimeService_StopAgent_FullMethodName:        anyOf(Admin),
	runtimev1.RuntimeService_DeleteAgent_FullMethodName:      anyOf(Admin),
	runtimev1.RuntimeService_WatchAgent_FullMethodName:       anyOf(Run, Read),
	runtimev1.RuntimeService_GetSession_FullMethodName:       anyOf(Run, Read),
	runtimev1.RuntimeService_ListSessions_FullMethodName:     anyOf(Run, Read),
	runtimev1.RuntimeService_ConfigureSession_FullMethodName: anyOf(Run),
	runtimev1.RuntimeService_ResetSession_FullMethodName:     anyOf(Run),
	runtimev1.RuntimeService_SubmitTurn_FullMethodName:       anyOf(Run),
	runtimev1.RuntimeService_GetTurn_FullMethodName:          anyOf(Run, Read),
	runtimev1.RuntimeService_ListTurns_FullMethodName:        anyOf(Run, Read),
	runtimev1.RuntimeService_GetTurnTrace_FullMethodName:     anyOf(Run, Read),
	runtimev1.RuntimeService_SteerTurn_FullMethodName:        anyOf(Run),
	runtimev1.RuntimeService_CancelTurn_FullMethodName:       anyOf(Run),
	runtimev1.RuntimeService_CreateAsk_FullMethodName:        anyOf(Ask),
	runtimev1.RuntimeService_ClaimAsk_FullMethodName:         anyOf(Ask),
	runtimev1.RuntimeService_ReportAsk_FullMethodName:        anyOf(Ask),
	runtimev1.RuntimeService_WithdrawAsk_FullMethodName:      anyOf(Ask),
	runtimev1.RuntimeService_CreateToken_FullMethodName:      anyOf(Admin),
	runtimev1.RuntimeService_ListTokens_FullMethodName:       anyOf(Admin),
	runtimev1.RuntimeService_RevokeToken_FullMethodName:      anyOf(Admin),
	runtimev1.RuntimeService_GetIdentity_FullMethodName:      anyOf(Scopes()...),
	runtimev1.RuntimeService_ListReplicas_FullMethodName:     {root: true},
	runtimev1.RuntimeService_ForgetReplica_FullMethodName:    {root: true},

	runtimev1.RuntimeService_GetSessionContext_FullMethodName:       anyOf(Run, Read),
	runtimev1.RuntimeService_RunCommand_FullMethodName:              anyOf(Admin),
	runtimev1.RuntimeService_WriteFile_FullMethodName:               anyOf(Admin),
	runtimev1.RuntimeService_CheckpointSandbox_FullMethodName:       anyOf(Admin),
	runtimev1.RuntimeService_DeleteSandboxCheckpoint_FullMethodName: anyOf(Admin),
	runtimev1.RuntimeService_RestoreSandbox_FullMethodName:          anyOf(Admin),
	runtimev1.RuntimeService_ReadFile_FullMethodName:                anyOf(Run),
	runtimev1.RuntimeService_ListFiles_FullMethodName:               anyOf(Run),
	runtimev1.RuntimeService_WatchFiles_FullMethodName:              anyOf(Run),
	runtimev1.RuntimeService_ListSandboxCheckpoints_FullMethodName:  anyOf(Run),
	runtimev1.SignInService_GetProvider_FullMethodName:              {open: true},
	runtimev1.SignInService_BeginSignIn_FullMethodName:              {open: true},
	runtimev1.SignInService_SignIn_FullMethodName:                   {open: true},
	runtimev1.SignInService_SignOut_FullMethodName:                  anyOf(Scopes()...),

	runtimev1.JournalService_Authenticate_FullMethodName:  {services: []string{SuperviseService, AuditService}},
	runtimev1.JournalService_GetHead_FullMethodName:       {services: []string{SuperviseService, AuditService}},
	runtimev1.JournalService_ReadJournal_FullMethodName:   {services: []string{SuperviseService, AuditService}},
	runtimev1.JournalService_ReadPending_FullMethodName:   {services: []string{SuperviseService}},
	runtimev1.JournalService_ReadTrace_FullMethodName:     {services: []string{SuperviseService}},
	runtimev1.JournalService_RecordRefusal_FullMethodName: {services: []string{SuperviseService}},
	runtimev1.JournalService_Resolve_FullMethodName:       {services: []string{SuperviseService}},
}
