//! Every key of `[hooks]`.

/// Gives the list of keys to the macro `$declare`.
///
/// Each has its path under `[hooks]`, its field in [`HookFacts`](super::HookFacts), and its type. A `Named` key has a
/// value for each name under it. Only a key that is `on events` can be limited to some events.
///
/// The field's name is also the id of the claim, and after `=>` comes its [sentence](super::sentence). A
/// [choice](super::choices) has an id and a sentence for each of its values instead, and some types word their own.
macro_rules! with_keys {
    ($declare:ident) => {
        $declare! {
            // Where a project's hooks come from.
            /// A project's hooks are read from this file.
            /// A later file's settings overrule an earlier one's.
            "find.file" file: Named<ConfigFile>
                => "a project's hooks are read from {path}",
            /// It also loads the hooks in these files of the host of this name.
            "find.files_of" loads_hooks_of: Named<Borrowed>
                => "the host also loads the hooks of {name} from {files}",
            /// The front matter of this file has hooks for the time after a skill is used.
            /// `*` stands for the skill's name.
            "find.skill_file" skill_file: One<String>
                => "the front matter of {value} has hooks for the time after a skill is used",
            /// The front matter of this file has hooks as a skill's has.
            /// `*` stands for the command's name.
            "find.command_file" command_file: One<String>
                => "the front matter of {value} has hooks for the time after a command is used",
            /// The front matter of this file has hooks for the time that a subagent runs.
            /// `*` stands for any name.
            "find.agent_file" agent_file: One<String>
                => "the front matter of {value} has hooks for the time that a subagent runs",
            /// A project's MCP servers are listed here.
            "find.mcp_servers" servers: One<ServerList>
                => "a project's MCP servers are listed under {key} in {path}",

            // How a plugin is installed, and where its hooks come from.
            /// A plugin's manifest is the first of these files.
            "plugin.manifest" plugin_manifest: One<Vec<String>>
                => "a plugin's manifest is the first that exists of {value}",
            /// What becomes of a plugin that has no manifest.
            "plugin.without_manifest" without_manifest: One<WithoutManifest>,
            /// In a plugin's manifest, this key must hold such a value.
            /// `*` in its name stands for each key of an object.
            "plugin.manifest_key" manifest_key: Named<Allowed>
                => "in a plugin's manifest, {name} must be {value}",
            /// A manifest names its hooks in this way.
            "plugin.manifest_hooks" manifest_hooks: One<ManifestHooks>
                => "a plugin's manifest can name its hooks",
            /// A plugin is loaded only with the plugins that its manifest lists under this key.
            "plugin.dependency_key" dependency_key: One<String>
                => "a plugin is loaded only with the plugins that its manifest lists under {value}",
            /// A plugin's usual hooks file is the first of these.
            "plugin.files" plugin_files: One<Vec<String>>
                => "a plugin's usual hooks file is the first that exists of {value}",
            /// Which of a plugin's hooks run.
            "plugin.runs" plugin_hooks: One<PluginHooks>,
            /// A marketplace lists its plugins in the first of these files.
            "plugin.marketplace" marketplace: One<Vec<String>>
                => "a marketplace lists its plugins in the first that exists of {value}",
            /// In a marketplace, the path of a plugin has to start with this.
            "plugin.source_start" source_start: One<String>
                => "in a marketplace, the path of a plugin has to start with {value}",
            /// The entry of a plugin in a marketplace adds hooks in this way.
            "plugin.marketplace_hooks" listed_hooks: One<ListedHooks>
                => "the entry of a plugin in a marketplace cannot name a hooks file",
            /// A plugin is installed in this folder.
            /// `{home}`, `{market}`, `{name}` and `{version}` are filled in.
            "plugin.folder" plugin_folder: One<String>
                => "a plugin is installed in {value}",
            /// The repository of a plugin's marketplace is cloned to this folder.
            /// The same names are filled in.
            "plugin.marketplace_folder" marketplace_folder: One<String>
                => "a marketplace is cloned to {value}",
            /// What becomes of a plugin's symbolic links when it is installed.
            "plugin.links" plugin_links: One<PluginLinks>,
            /// A plugin's data belongs in this folder.
            /// The same names are filled in.
            "plugin.data_folder" plugin_data: One<String>
                => "a plugin's data belongs in {value}",
            /// Who creates a plugin's data folder.
            "plugin.data_folder_made_by" data_folder_maker: One<DataFolderMaker>,
            /// A plugin's MCP servers are listed here.
            "plugin.mcp_servers" plugin_servers: One<ServerList>
                => "a plugin's MCP servers are listed under {key} in {path}",
            /// A plugin's MCP server has this name.
            /// `{plugin}` and `{server}` are filled in.
            "plugin.mcp_server_name" plugin_server_name: One<String>
                => "a plugin's MCP server gets the name {value}",

            // How the entries of a config, and the settings beside them, are read.
            /// The forms that the entries under an event can have.
            "load.entries" entry_forms: One<EntryForms>,
            /// In a file of settings, the entries of these events are not checked, and fail if they lack this key.
            "load.needed_in_settings" needed_in_settings: One<String> on events
                => "in a settings file, a hook fails if it lacks {value}",
            /// This setting switches every hook off.
            /// Of several, the first that is set counts.
            "load.off_switch" off_switch: Named<KeyValue>
                => "setting {key} to {value} switches every hook off",
            /// This setting must hold such a value.
            "load.setting" setting: Named<Allowed>
                => "the setting {name} must be {value}",
            /// This setting is deprecated, and has this name now.
            "load.renamed_setting" renamed_setting: Named<String>
                => "the setting {name} is deprecated, and its new name is {value}",
            /// What a setting of this name is for.
            "load.setting_role" setting_role: Named<SettingRole>,
            /// A handler can have this type.
            "load.handler" handler: Named<HandlerType> on events
                => "a hook can have the type {name}",
            /// This key of a handler must hold such a value.
            "load.handler_key" handler_key: Named<Allowed>
                => "a hook can have the key {name}, which must be {value}",
            /// What the key of this name in a handler is for.
            "load.handler_key_role" handler_key_role: Named<HandlerRole> on events,
            /// This key of a handler may be written in these ways too, which then count first.
            "load.key_spellings" key_spellings: Named<Vec<String>>
                => "a hook's key {name} can also be written as {value}",
            /// A handler that has one of these keys in place of a command is not simulated.
            "load.other_commands" other_commands: One<Vec<String>>
                => "a hook can have {value} in place of a command, which only the real host can run",
            /// A handler with this key and value is run by another shell, which is not simulated.
            "load.other_shell" other_shell: One<KeyValue>
                => "a hook with {key} set to {value} runs in another shell, which only the real host can do",
            /// A handler with this key and value stays in the foreground, whatever its first line says.
            "load.foreground_key" foreground_key: One<KeyValue>
                => "a hook with {key} set to {value} stays in the foreground, whatever it prints first",
            /// What becomes of a handler whose command is the empty text.
            "load.empty_command" empty_command: One<EmptyCommand>,

            // Which hooks an event triggers.
            /// How much of a name a regular expression has to match.
            "match.matcher" matcher_use: One<MatcherUse> on events,
            /// Any other matcher is a regular expression of this language.
            "match.regex" matcher_dialect: One<Dialect>
                => "a `matcher` that is no list of names is a regular expression in the syntax {value}",
            /// A matcher is a list of whole names if it has only these characters.
            "match.name_list" matcher_list: One<NameList> on events
                => "a `matcher` with only letters, digits and {characters} is a list of whole names, separated by any of {separators}",
            /// These matchers match everything. Without a row, they are the empty one and `*`.
            "match.match_all" matches_all: One<Vec<String>> on events
                => "a `matcher` matches everything if it is one of {value}",
            /// A matcher is tested against this field, if the event has no tool.
            "match.field" matcher_field: Named<String> on events
                => "a `matcher` is compared with the field {value}",
            /// Which of a tool's names a matcher is tested against.
            "match.tool_names" tool_naming: One<ToolNaming>,
            /// A matcher for one of these names also matches this tool.
            "match.alias" alias: Named<Vec<String>>
                => "a `matcher` for {value} also matches the tool {name}",
            /// In another host's config, a matcher for one of these names matches this tool.
            "match.borrowed_alias" borrowed_alias: Named<Vec<String>>
                => "in another host's config, a `matcher` for {value} matches the tool {name}",
            /// The host also has these tools, which the table does not describe.
            "match.other_tools" other_tools: One<Vec<String>>
                => "the host also has the tools {value}",
            /// These tools are switched off by default.
            "match.tools_off" tools_off: One<Vec<String>>
                => "the tools that are switched off by default are {value}",
            /// The name of an MCP tool keeps these characters, and any other but letters and digits becomes `_`.
            "match.mcp_name_keeps" mcp_name_keeps: One<String>
                => "in the name of an MCP tool, each character other than letters, digits and {value} becomes `_`",
            /// Whose calls trigger the hooks of a skill.
            "match.skill_hooks" skill_hooks: One<SkillHooks>,
            /// The hooks of a skill never run on these events.
            "match.skills_miss" skills_miss: One<Vec<String>>
                => "the hooks of a skill never run on {value}",
            /// Which program of `env X=1 git push` a handler's condition is tested against.
            "match.condition_command" condition_command: One<ConditionCommand>,
            /// Where a handler's condition looks for the folder of a pattern such as `src/**`.
            "match.condition_folder" condition_folder: One<ConditionFolder>,

            // Permission rules and modes, and how hooks take part in them.
            /// These permission modes change nothing but what hooks are told, and which questions the host asks by itself.
            "permissions.plain_modes" plain_modes: One<Modes>
                => "the permission modes {names}, which are set with {setting} and sent in {field}, do not change what hooks and rules do",
            /// The rules that name this tool are also about these tools.
            "permissions.rule_covers" rule_covers: Named<Vec<String>>
                => "a permission rule for {name} also applies to {value}",
            /// A rule that denies this tool a path also denies that path to these tools.
            "permissions.denial_covers" denial_covers: Named<Vec<String>>
                => "a rule that denies {name} a path also denies that path to {value}",
            /// A rule that names one of these tools and a path is never applied.
            "permissions.ignored_path_rules" ignored_path_rules: One<Vec<String>>
                => "a permission rule with a path is ignored if it names {value}",
            /// A rule that denies a call of one of these tools does so before any hook runs.
            "permissions.denied_first" denied_first: One<Vec<String>>
                => "a rule that denies {value} applies before any hook runs",
            /// The files that match this pattern have `prefix_rule` lines on shell commands.
            "permissions.prefix_rules" prefix_rules: One<String>
                => "the `prefix_rule` lines in {value} apply to shell commands",
            /// A call of a tool with one of these meanings is put to the hooks on permission requests, even if it needs no permission.
            "permissions.always_requests" always_requests: One<Vec<String>>
                => "a call of the kind {value} triggers the hooks for permission requests, even if it needs no permission",
            /// Who answers when a hook asks for the user's permission.
            "permissions.hook_asks" hook_asks: One<HookAsks>,

            // How hooks are started and ended, and what comes of several.
            /// The folder that a project's hooks run in.
            "run.folder" folder: One<HookFolder>,
            /// The folder that a plugin's hooks run in.
            "run.plugin_folder" folder_of_plugin_hooks: One<PluginHookFolder>,
            /// A command is run by this shell.
            "run.shell" shell: One<Shell>
                => "a hook's command is run with {value}",
            /// A hook's standard streams are of this kind.
            "run.streams" streams: One<Streams>
                => "a hook's standard input and output are {value}",
            /// What becomes of a script that starts a command and has no execute bit.
            "run.execute_bit" execute_bit: One<ExecuteBit>,
            /// A hook gets this variable.
            /// `{workspace}`, `{root}`, `{plugin}`, `{plugin_data}`, `{session}`, `{version}`, `{process}` and `{new_file}` are filled in.
            "run.variable" variable: Named<String> on events
                => "a hook gets the variable {name}, set to {value}",
            /// Hooks often read these variables, which the host does not set for them.
            "run.unset_variables" unset_variables: One<Vec<String>>
                => "the host does not set {value} for hooks",
            /// In a shell command, `${NAME}` is replaced as text for these variables.
            "run.replaced_in_command" replaced_in_command: One<Vec<String>>
                => "in a hook's command, the host itself fills in {value}",
            /// Without a shell, `${NAME}` is replaced as text for these variables.
            "run.replaced_in_arguments" replaced_in_arguments: One<Vec<String>>
                => "in a hook that runs without a shell, the host fills in {value}",
            /// Outside a plugin, a command that has `${NAME}` for one of these variables is not started.
            "run.only_in_plugins" only_in_plugins: One<Vec<String>>
                => "outside a plugin, a hook is not started if its command uses one of {value}",
            /// In a skill, a command that has `${NAME}` for one of these variables is not started.
            "run.not_in_skills" not_in_skills: One<Vec<String>>
                => "in a skill, a hook is not started if its command uses one of {value}",
            /// A command that has one of these texts depends on what the user has set, and is not simulated.
            "run.user_placeholders" user_placeholders: One<Vec<String>>
                => "a command with {value} depends on the user's settings, so only the real host can run it",
            /// The shell of the tool first reads the file that hooks get in this variable.
            "run.shell_start_up" shell_start_up: One<String>
                => "before each command, the agent's shell reads the file that hooks get in {value}",
            /// When a hook counts as finished.
            "run.ends_when" ending: One<HookEnding>,
            /// What becomes of a hook that ends before the host has written its payload.
            "run.unread_payload" unread_payload: One<UnreadPayload>,
            /// A handler that states no time-out gets this many seconds.
            "run.timeout" timeout: Named<Seconds> on events
                => "a hook with no `timeout` is ended after {value} s",
            /// A handler gets at least this many seconds.
            "run.shortest_timeout" shortest_timeout: One<Seconds> on events
                => "a hook gets at least {value} s",
            /// A handler gets at most this many seconds.
            "run.longest_timeout" longest_timeout: One<Seconds> on events
                => "a hook gets at most {value} s",
            /// A time-out of more seconds than this overflows, and may end the hook at once.
            "run.overflowing_timeout" overflowing_timeout: One<Seconds>
                => "a `timeout` of more than {value} seconds may end the hook at once",
            /// What becomes of several handlers that are alike.
            "run.duplicates" duplicates: One<Duplicates>,
            /// How the hooks of one event are run, and whose answer counts.
            "run.combine" combining: One<Combining> on events,
            /// When several hooks block, these reasons are passed on.
            "run.reasons" reasons: One<Reasons> on events
                => "when several hooks block, the reasons that are passed on are {value}",

            // What hooks get.
            /// What follows the JSON of a payload.
            "payload.ends_with" payload_ending: One<PayloadEnding>,
            /// How the path of a file tool is written.
            "payload.paths" paths: One<PayloadPaths>,
            /// The conversation is kept in this file.
            "payload.transcript" transcript: One<Transcript>
                => "the conversation is kept in {path}, and hooks get that path in {fields}",
            /// When a prompt gets into the transcript.
            "payload.transcript_written" transcript_timing: One<TranscriptTiming>,
            /// What clearing the conversation fires.
            "payload.on_clear" on_clear: One<OnClear>,
            /// A shell command's output is in this field of the payload.
            "payload.output_field" output_field: Named<String> on events
                => "a shell command's output is in the field {value}",
            /// The result of the tool of this meaning has this form.
            /// `{text}` and `{path}` are filled in.
            "payload.tool_result" tool_result: Named<AnyJson>
                => "the result of a {name} tool looks like {value}",
            /// The tool that edits a file takes the old text, the new text, and whether to replace all, under these keys.
            "payload.replacing_keys" replacing_keys: One<[String; 3]>
                => "the tool that edits a file takes the old text, the new text and whether to replace all as {value}",
            /// This call replaces a part of a file.
            /// `{path}`, `{old}`, `{new}`, `{removed_lines}` and `{added_lines}` are filled in.
            "payload.replacing_call" replacing_call: One<ReplacingCall>
                => "a part of a file is replaced by the tool {name}, with the input {input}",
            /// The agent's last message is in this field of the payload.
            "payload.answer_field" answer_field: One<String>
                => "the agent's last message is in the field {value}",
            /// These fields are set at a stop that follows a blocked one.
            "payload.repeated_stop" repeated_stop: One<AnyJson>
                => "at a stop that follows a blocked one, hooks get {value}",
            /// These fields are set in a subagent's payloads, on a host whose subagents have sessions of their own.
            "payload.subagent_fields" subagent_fields: One<AnyJson>
                => "in a subagent, hooks also get {value}",
            /// Hooks often read this field by one of these names, which the host does not send.
            "payload.mistaken_for" mistaken_for: Named<Vec<String>> on events
                => "the field {name} is not sent as {value}, though hooks often expect that",

            // How the output of a hook is read, beyond the rules under `[reply]`.
            /// A line of output that is a JSON object with these members is no part of the reply.
            /// `*` stands for any text.
            "output.progress_line" progress_line: One<AnyJson>
                => "a line of output like {value} is no part of the reply",
            /// A hook goes to the background when its first line is a JSON object in which this key is true.
            "output.background_line" background_line: One<String>
                => "a hook goes to the background if its first line is a JSON object in which {value} is true",
            /// The text under this key of a reply is shown to the user.
            "output.message_key" message_key: One<String>
                => "the text under {value} in a reply is shown to the user",
            /// Added text is cut after this many UTF-16 units.
            "output.context_limit" context_limit: One<u32> on events
                => "text that a hook adds is cut after {value} UTF-16 units",

            // Hooks that are JavaScript functions.
            /// How a module registers its functions.
            "functions.form" function_form: One<FunctionForm>,
            /// A plugin's hooks file lists its modules under this key.
            "functions.modules_key" function_modules_key: One<String>
                => "a plugin's hooks file lists its modules under {value}",
            /// The modules of a project are the files that match these patterns.
            "functions.files" function_files: One<Vec<String>>
                => "a project's modules are the files that match {value}",
            /// The modules in the folder of the user's settings are the files that match these patterns.
            "functions.user_files" function_user_files: One<Vec<String>>
                => "in the folder of the user's settings, the modules are the files that match {value}",
            /// Further modules are listed in these settings.
            "functions.settings" function_settings: One<FunctionSettings>,
            /// An npm package names its modules in this way.
            "functions.package" function_package: One<FunctionPackage>,
            /// A function can be registered for this event, which has this meaning and no payload that a hook could record.
            "functions.event" function_event: Named<crate::Meaning>,
            /// A function can be registered for this event, which the table does not describe.
            /// A table that has such rows lists every event.
            "functions.other_event" other_function_event: Named<IsCalled>,
            /// A function is registered for an event of scripts under that event's name with this prefix.
            "functions.script_event_prefix" script_event_prefix: One<String>
                => "a function can be registered for an event of scripts, with {value} before that event's name",
            /// A function keeps a call from its tool if it does this.
            "functions.refusal" function_refusal: One<String>
                => "to keep a call from its tool, {text}",
            /// A guard is written as in these files.
            "functions.example" function_example: One<ExampleFiles>,
            /// This becomes of a command if a guard does this.
            "functions.answer" function_answer: Named<FunctionAnswer>,

            // What is different on other systems than Linux.
            /// The shell that runs a command on Windows.
            "windows.shell" windows_shell: One<WindowsShell>,
            /// On Windows, a handler's command is under the first of these keys that it has.
            "windows.command_keys" windows_keys: One<Vec<String>>
                => "on Windows, a hook's command is under the first that it has of {value}",
            /// What the host gets when a program that PowerShell has started fails.
            "windows.exit_code" windows_exit_code: One<PowerShellExit>,
            /// On Windows, the agent often runs its commands with this tool.
            "windows.shell_tool" windows_tool: One<String>
                => "on Windows, the agent often runs its commands with the tool {value}",
            /// On Windows, this field of a tool's input has backslashes.
            "windows.path_field" windows_path_field: One<String>
                => "on Windows, the field {value} of a tool's input has backslashes",
            /// On macOS, a command is usually run by this shell.
            "macos.shell" macos_shell: One<String>
                => "on macOS, a hook's command is usually run by {value}",
        }
    };
}

pub(super) use with_keys;
