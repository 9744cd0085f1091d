"""Commands that start in no time, as forks of a process that has imported torch and fairseq.

Those imports are most of the time of a small run. Under `BASH_ENV=folder/functions.sh`, bash hands
`rsl tool`, `fairseq-train` and `fairseq-generate` to this file, which passes them to the server.
"""

import json
import os
import socket
import sys

SOCKET = "socket"  # Relative, since the kernel limits the length of its path.
FUNCTIONS = """
warm() {{ {client} "$@"; }}
rsl() {{ if [ "$1" = tool ]; then warm rsl "$@"; else command rsl "$@"; fi; }}
fairseq-train() {{ warm fairseq-train "$@"; }}
fairseq-generate() {{ warm fairseq-generate "$@"; }}
"""


def serve():
    """Returns only in a fork, once that has taken the client's place."""
    import contextlib
    import gc
    import importlib
    import select
    import shlex
    import signal
    from importlib.metadata import entry_points

    import shortcuts
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf

    for name in (
        *("torch._dynamo", "matplotlib.figure", "scipy.optimize", "sacrebleu"),
        *("sentencepiece", "sentencex", "tensorboardX", "ftfy", "torch.utils.serialization"),
    ):
        importlib.import_module(name)
    for name in (
        *("cli.main", "experiment.commands.teaching", "experiment.config.config_file"),
        *("inference.text_search", "inference.calibration", "inference.scoring"),
        *("inference.checkpoints", "labels.scoring", "labels.judging", "labels.selecting"),
        *("text.binarize", "text.cleaning", "text.vocabulary", "experiment.reporting.page"),
        *("experiment.reporting.results", "experiment.planning.inputs", "labels.pseudo_corpus"),
        "plugin",
    ):
        importlib.import_module(f"rsl_fairseq.{name}")
    # Its tables are read on first use.
    importlib.import_module("rsl_fairseq.text.language.codes").script("de")
    shortcuts.skip_flushing()
    shortcuts.quicken_hydra()
    shortcuts.quicken_typer()
    options = importlib.import_module("fairseq.options")
    common = ["data", "--task=rsl_translation"]
    training = "--arch=rsl_transformer_micro --criterion=reciprocal --optimizer=rsl_adam"
    training += " --lr-scheduler=polynomial_decay --total-num-update=1"
    for parser, words in [
        (options.get_training_parser(), training.split()),
        (options.get_generation_parser(), []),
    ]:
        convert_namespace_to_omegaconf(options.parse_args_and_arch(parser, [*common, *words]))
    programs = entry_points(group="console_scripts")
    gc.freeze()
    listener = socket.create_server(SOCKET, family=socket.AF_UNIX)
    client = shlex.join([sys.executable, "-IS", __file__, os.getcwd()])
    with open("functions.sh", "w") as file:
        file.write(FUNCTIONS.format(client=client))
    print("ready", flush=True)
    commands = {}  # By a file descriptor of its process: each one's pid, and its client.
    while True:
        ready, *_ = select.select([listener, *commands, *(x for _, x in commands.values())], [], [])
        for process, (pid, connection) in list(commands.items()):
            if connection in ready:  # The client, which stands in for the command, was killed.
                os.kill(pid, signal.SIGKILL)
            if process in ready or connection in ready:
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                with connection, contextlib.suppress(OSError):
                    connection.sendall(b"%d" % status)
                os.close(process)
                del commands[process]
        if listener not in ready:
            continue
        connection, _ = listener.accept()
        _, streams, *_ = socket.recv_fds(connection, 1, 3)
        with connection.makefile() as file:
            request = file.readline()
        if request.endswith("\n"):  # Or else the client was killed as it wrote.
            if not (pid := os.fork()):  # A fork of this large process is the main cost.
                break
            commands[os.pidfd_open(pid)] = pid, connection
        for stream in streams:
            os.close(stream)
    sys.argv, folder, variables = json.loads(request)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    return programs[sys.argv[0]].load()


def run(program):
    """Exits as Python does, but for taking torch apart, which is slower than most steps."""
    import atexit
    import traceback

    try:
        sys.exit(program())
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        status = traceback.format_exc()
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def ask(server, *words):
    request = json.dumps([words, os.getcwd(), dict(os.environ)])
    os.chdir(server)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(f"{request}\n".encode())
        return int(connection.recv(8))


if __name__ == "__main__":
    sys.exit(ask(*sys.argv[1:]) if sys.argv[1:] else run(serve()))
