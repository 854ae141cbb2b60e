from projects.features import feature_modules

feature_modules("capsules.lifecycle", "hooks")
