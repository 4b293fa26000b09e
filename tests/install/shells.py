"""An interactive shell on a terminal of its own, with fabtap's completion loaded."""
import os
import pty
import re
import select
import shlex
import signal

TAB, ALL_MATCHES, SHOW_LINE = "\t", "\x18a", "\x18s"

BASH = r"""
source {completions}/fabtap
show() {{ printf '<<%s>>' "$READLINE_LINE"; READLINE_LINE=; READLINE_POINT=0; }}
bind -x '"\C-xs": show'
bind '"\C-xa": insert-completions'
PS1='<<ready>>'
"""
ZSH = r"""
fpath=({completions} $fpath)
autoload -U compinit && compinit -u -D
bindkey -e
show() {{ print -rn -- "<<$BUFFER>>"; BUFFER=; }}
zle -N show && bindkey '^Xs' show
zle -C all complete-word _generic && bindkey '^Xa' all
zstyle ':completion:all::::' completer _all_matches _complete
zstyle ':completion:all:*' insert true
PS1='<<ready>>'
"""


class Shell:
    def __init__(self, name, completions, home):
        """`completions` is the folder of the shell's file. The shell starts in `home`."""
        start_up = home / f".{name}rc"
        start_up.write_text({"bash": BASH, "zsh": ZSH}[name].format(completions=shlex.quote(str(completions))))
        arguments = {"bash": ["--rcfile", str(start_up)], "zsh": ["--no-globalrcs"]}[name]
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            try:
                os.chdir(home)
                os.execvpe(name, [name, *arguments, "-i"], {"HOME": str(home), "PATH": os.environ["PATH"],
                                                            "TERM": "vt100", "INPUTRC": os.devnull})
            finally:
                os._exit(127)
        self.await_mark("ready")

    def close(self):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.terminal)

    def await_mark(self, pattern):
        seen = ""
        while not (mark := re.search(f"<<({pattern})>>", seen)):
            assert select.select([self.terminal], [], [], 120)[0], f"the shell has stopped after {seen!r}"
            seen += os.read(self.terminal, 4096).decode()
        assert not re.search(r"bash: |_\w+:\w*:?\d+: ", seen), seen
        return mark[1]

    def press(self, keys):
        os.write(self.terminal, (keys + SHOW_LINE).encode())
        return self.await_mark("fabtap.*?")

    def complete(self, line):
        """The line after Tab."""
        return self.press(line + TAB)

    def offers(self, line):
        """All that could stand for the last word."""
        return set(self.press(line + ALL_MATCHES)[line.rindex(" "):].split())
