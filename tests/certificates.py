import subprocess


def issue(folder, name, ca=None, names="IP:127.0.0.1"):
    """Writes NAME.key and NAME.pem, and returns their contents. Without `ca` it makes a CA."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if ca:
        command += f" -CA {ca}.pem -CAkey {ca}.key -addext basicConstraints=CA:false"
        command += f" -addext subjectAltName={names}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return [(folder / f"{name}.{kind}").read_bytes() for kind in ("key", "pem")]
