"""What a secret looks like in a folder of code: by a file's name, or by its content."""

import re

import re2

SECRET_NAMES = """
    .env* *.env *.pem *.key *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.keytab *.ovpn
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .ssh/ .gnupg/ .password-store/ krb5cc_*
    *.tfstate *.tfstate.* *.tfvars *.tfvars.json .terraformrc terraform.rc .terraform.d/
    credentials .credentials credentials.json credentials.toml credentials.y*ml credentials.txt
    credentials.ini credentials.cfg credentials.csv credentials.db creds.json *[-_.]credentials
    *[-_.]credentials.json *[-_.]credentials.csv *_accessKeys.csv client_secret*.json
    secrets/ .secrets secrets.json secrets.toml secrets.y*ml secrets.txt secrets.ini secrets.cfg
    .secrets.* secret.txt *.secret password.txt passwords.txt .htpasswd .vault_pass*
    token .token token.json token.txt token.pickle *.token *[-_]token .*[-_]token.* stored_tokens
    access_token.* auth_token.* api_token.* hf_token.* api[-_]key api[-_]key.txt apikey.txt
    !token/ !*[-_]token/ auth.json
    .netrc _netrc .pgpass .pg_service.conf .my.cnf .mylogin.cnf .git-credentials .gitcookies
    .pypirc pip.conf pip.ini auth.toml .condarc .npmrc .yarnrc .yarnrc.yml .Renviron
    .s3cfg .boto .passwd-s3fs rclone.conf .rclone.conf .databrickscfg .dockercfg .modal.toml
    kubeconfig *.kubeconfig kaggle.json .comet.config clearml.conf **/.dvc/config.local
    .aws/ .azure/ .kube/ .oci/ .mc/ .gsutil/ .snowflake/ .snowsql/ .kaggle/ .huggingface/
    **/.docker/config.json **/.config/gcloud/ **/.config/gh/ **/.m2/settings.xml
    .*_history .history .histfile .zhistory .Rhistory fish_history history.sqlite
    ConsoleHost_history.txt .bash_sessions/ .zsh_sessions/
"""

# In a file of its own, within JSON as in a service account's key, or in a kubeconfig's base64.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\[rn]){1,40}[\w+/-]{7}"
    r"|client-key-data[\"': ]+LS0tLS1",
    re.ASCII,
)

# A long run of both letters and digits, which no word or variable is.
_RANDOM = r"(?=[a-z+/]{0,99}\d)(?=[\d+/]{0,99}[a-z])(?:[a-z\d]{20,}|[a-z\d+/]{40}(?![\w./-]))"
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_IS = r"""\\?["']?\]?(?:: ?str)?[ \t]{0,20}[=:,](?:\s{1,40}value:)?[ \t]{0,20}\\?"""
_BEFORE_A_TOKEN = (
    rf"""(?:(?:key|token|secret|password){_IS}|bearer |login[ (]|-(?:key|token|password) )["']?"""
)
_WORD_WITH_A_DIGIT = r"""(?=[^\s"']{0,99}\d)[^\s"'{$<]{8,99}"""
_KINDS = {
    "a Hugging Face token": r"\b(?:hf|api_org)_([A-Za-z\d]{30,})",
    "an AWS key": r"\bA[KS]IA([A-Z\d]{16})\b",
    "a GitHub token": r"\b(?:gh[pousr]|github_pat)_(\w{30,})",
    "a GitLab token": r"\bgl(?:pat|dt|rt)-([\w-]{20,})",
    "a Google key": r"(?<![\w+/-])(?:AIza|ya29\.|GOCSPX-)([\w-]{28,})",
    "a Slack token": r"(?:\bxox[abeprs]-\d|hooks\.slack\.com/services/)([\w/-]{16,})",
    "an API key": r"\b(?:sk-(?:proj|ant|or|svcacct)-|[sr]k_live_|wandb_v1_|nvapi-)([\w-]{20,})"
    r"|\b(?:sk-|dapi|npm_|gsk_|r8_)([A-Za-z\d]{32,})|\b(?:pypi-AgE|dckr_pat_|hvs\.)([\w-]{24,})",
    "a signed token": r"(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.([\w-]{16,})",
    "a signed URL": r"(?i)[?&](?:sig|(?:x-amz-|x-goog-)?signature)=([\w%+/]{20,})",
    "a URL with a password": r"://[\w.%+-]{0,99}:([^\s/@$%{<*\"'`][^\s/@{\"'`]{3,200})@"
    r"(?!localhost\b|127\.)\w",
    "a URL with a token": rf"(?i)https?://({_RANDOM})@\w",
    "a key or a token": rf"(?i){_BEFORE_A_TOKEN}({_RANDOM})"
    rf"""|(?:api.?key|token|secret){_IS}["']?({_UUID})""",
    "a password": rf"""(?i)passw(?:or)?d{_IS}["']({_WORD_WITH_A_DIGIT})["']"""
    # With no quotes, as in YAML or a shell, where only a digit tells it from a variable.
    r"|(?m:(?:passw(?:or)?d: |(?-i:PASSW(?:OR)?D)=)((?=[a-z]{0,99}\d)[a-z\d!@#%^&*+-]{8,99})\r?$)",
}
_PATTERNS = {kind: re.compile(pattern, re.ASCII) for kind, pattern in _KINDS.items()}
_PLACEHOLDER = re.compile(r"(?i)example|your|xxxx|^\W?(my|the)?_?(pass(word|wd)?|secret|token)\W?$")

_PIECE, _MARGIN = 2**16, 2**12


def _compile_filter() -> "re2._Regexp":
    """Return a pattern that matches wherever one of those does, and is a hundred times as quick.

    RE2 cannot look around, so those conditions are dropped. So are long counts, which would make
    its automaton too large.
    """
    looks = r"\(\?<?[=!](?:\[[^]]*\]|[^()[])*\)"
    loose = [re.sub(looks, "", each) for each in (*_KINDS.values(), _PRIVATE_KEY.pattern)]
    whole = re.sub(r"\{(\d+),\d+\}", r"{\1,}", "|".join(f"(?:{each})" for each in loose))
    options = re2.Options()
    options.encoding, options.never_capture = re2.Options.Encoding.LATIN1, True
    options.max_mem = 64 * 2**20
    return re2.compile(whole.encode(), options)


_FILTER = _compile_filter()


class SecretScan:
    """Looks through a file of any size, which is fed to it in parts."""

    def __init__(self) -> None:
        self.has_private_key = False
        self.token: tuple[int, str] | None = None
        """The line of a token or a password, and its kind. Placeholders do not count."""
        self._text, self._start, self._line = b"", 0, 1

    def feed(self, content: bytes) -> None:
        self._text += content.replace(b"\0", b"")  # Without its zeros, UTF-16 is ASCII.
        while len(self._text) > _PIECE + _MARGIN:
            self._search(self._text[: _PIECE + _MARGIN], _PIECE)
            # What stays before the next piece is for the patterns that look behind.
            self._line += self._text.count(b"\n", 0, _PIECE - _MARGIN)
            self._text, self._start = self._text[_PIECE - _MARGIN :], _MARGIN

    def finish(self) -> None:
        self._search(self._text, len(self._text))

    def _search(self, content: bytes, end: int) -> None:
        """Note what begins before `end`. What begins later may be cut short, and is seen again."""
        # In a notebook's output, a line begins after these two.
        content = content.replace(b"\\n", b"  ")
        if not _FILTER.search(content):
            return
        text = content.decode("latin-1")
        self.has_private_key |= bool(_PRIVATE_KEY.search(text))
        for kind, pattern in _PATTERNS.items():
            for match in () if self.token else pattern.finditer(text, self._start):
                if match.start() < end and not _PLACEHOLDER.search(match[match.lastindex or 0]):
                    self.token = self._line + text.count("\n", 0, match.end()), kind
                    break
