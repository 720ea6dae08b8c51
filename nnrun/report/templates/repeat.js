// The button that copies the command which repeats the run.
(() => {
  const code = document.getElementById("command");
  const button = document.getElementById("copy");
  const { folder, words } = JSON.parse(document.getElementById("command-data").textContent);
  const steps = location.pathname.split("/").slice(1, -1).map(decodeURIComponent);
  const isWindows = /^[A-Za-z]:$/.test(steps[0]);

  function wholePath(fromRun) {
    if (/^(\/|[A-Za-z]:)/.test(fromRun)) return fromRun; // on another drive
    const path = [...steps];
    for (const step of fromRun.split("/")) {
      if (step === "..") path.pop();
      else path.push(step);
    }
    return (isWindows ? "" : "/") + path.join("/");
  }

  function quoted(word) {
    if (/^[\w@+=:,./-]+$/.test(word)) return word;
    return isWindows ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
  }

  // The file names no folder above the project. But in its run directory, the page knows where it is.
  if (location.protocol === "file:" && !location.host && steps.at(-1) === folder) {
    code.textContent = words.map((word) => quoted(word.path ? wholePath(word.path) : word)).join(" ");
    document.getElementById("command-place").textContent = "It works from any folder.";
  }

  button.hidden = false;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    const status = document.getElementById("copy-status");
    try {
      await navigator.clipboard.writeText(code.textContent);
      status.textContent = "Copied.";
    } catch {
      status.textContent = document.execCommand("copy") ? "Copied." : "Selected: copy it with your keyboard.";
    }
  });
})();
