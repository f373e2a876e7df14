# The vendor CLIs that tests/agents/test_clis.py runs, with the Node that they need.
agent_clis=/var/cache/paribus-ci/agent-clis
agent_packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
opencode-ai@1.19.5"

if [[ "$(cat "$agent_clis/installed" 2>/dev/null)" != "$agent_packages" ]]; then
    rm -rf "$agent_clis"
    micromamba create --quiet --yes --prefix "$agent_clis/node" --channel conda-forge 'nodejs=22.*'
    PATH="$agent_clis/node/bin:$PATH" npm install --silent --no-audit --no-fund \
        --prefix "$agent_clis/npm" $agent_packages
    echo "$agent_packages" >"$agent_clis/installed"
fi

# The tests of the other four CLIs are left out.
export PARIBUS_TEST_CLIS="claude codex gemini opencode"
export PARIBUS_TEST_CLI_PATH="$agent_clis/npm/node_modules/.bin:$agent_clis/node/bin"
