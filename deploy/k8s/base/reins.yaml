# What each tenant's plans may use: see docs/operating.md.
tenants: {}
