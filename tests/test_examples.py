import os
import subprocess
import sysconfig
from pathlib import Path

from toys import printed

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_plain_fairseq_sorts_digits(tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = [EXAMPLES / "plain_fairseq.sh", tmp_path]
    output = subprocess.check_output(command, env=os.environ | {"PATH": path}, text=True)
    assert printed(output, "H") == {0: "1 3 4 5 9"}
