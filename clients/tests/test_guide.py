"""The commands and the code in the guide, as they stand there."""

import os
import re
import sys
from pathlib import Path

import pytest
from conftest import ROOT, run
from servers import clean_environment

GUIDE = (ROOT / "docs/guides/connect.md").read_text()
PROGRAMS = {
    "python": ("app.py", "import requests\ndef summarize(): requests.get('URL')\nsummarize()\n"),
    "js": ("app.js", "const summarize = () => fetch('URL');\nawait summarize();\n"),
}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


@pytest.mark.parametrize(("language", "step"), [("python", 0), ("js", 1)])
def test_the_guide_connects_a_program(language, step, api, agent, binary, tmp_path_factory):
    folder, (name, program) = tmp_path_factory.mktemp("program"), PROGRAMS[language]
    (folder / name).write_text(program.replace("URL", f"{api.url}/users/someone") + blocks(language)[0])
    (folder / "package.json").write_text('{"type": "module"}')
    (folder / "ratewatch-bin").mkdir()
    (folder / "ratewatch-bin/ratewatch").symlink_to(binary)
    path = os.pathsep.join([str(folder / "ratewatch-bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    # The installers stay offline, and write only in the folder.
    pip = {"PIP_TARGET": str(folder), "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PYTHONPATH": ""}
    npm = {"npm_config_offline": "true", "npm_config_audit": "false"}
    settings = clean_environment(PATH=path, CHECKOUT=str(ROOT), RATEWATCH_URL=agent.url, **pip, **npm)

    printed = run("bash", "-ec", blocks("sh")[step] + blocks("sh")[2], cwd=folder, env=settings)

    assert " core " in printed
    assert [agent.metric("ratelimit_responses_total", client=name) for name in ("checkout", "summaries")] == [1, 1]
