from projects.features import feature_modules

feature_modules("fixtures_app", "admin")
