import java.io.*;
import java.net.*;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.zip.GZIPOutputStream;

/**
 * Follows a Minecraft server's documented console, files and status ping, with no game behind them.
 * Commands that start with "test-" make it misbehave. A file named "hold-start" or "hold-save" holds up that step.
 */
public class StandIn {
    static final Properties settings = new Properties();
    static final Properties build = new Properties();
    static final List<String> unsaved = new ArrayList<>();
    static FileChannel session;
    static Path world;
    static boolean saving = true;
    static boolean listTakenOver = false;

    public static void main(String[] arguments) throws Exception {
        build.load(StandIn.class.getResourceAsStream("/build.properties"));
        settings.load(Files.newBufferedReader(Path.of("server.properties")));
        Path eula = Path.of("eula.txt");
        if (!Files.exists(eula) || !Files.readString(eula).contains("eula=true")) {
            log("You need to agree to the EULA in order to run the server. Go to eula.txt for more info.");
            return;
        }
        log("Starting minecraft server version " + build.getProperty("version"));
        String game = build.getProperty("game", "");
        if (!lockWorld() || !(game.isEmpty() ? listen() : play(game))) return;
        waitWhile("hold-start");
        complain();
        save();
        log("Done (0.100s)! For help, type \"help\"");
        BufferedReader console = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = console.readLine()) != null; ) obey(line);
        Thread.sleep(Long.MAX_VALUE);
    }

    /** Prints each plugin or data pack, which tests write as the lines that it causes. A data pack's are fatal. */
    static void complain() throws IOException {
        for (Path folder : List.of(Path.of("plugins"), world.resolve("datapacks"))) {
            for (File file : Objects.requireNonNullElse(folder.toFile().listFiles(), new File[0])) {
                if (!file.getName().matches("broken.*\\.(jar|zip)")) continue;
                System.out.println(Files.readString(file.toPath()));
                if (file.getName().endsWith(".zip")) System.exit(0);
            }
        }
    }

    static boolean lockWorld() throws IOException {
        world = Files.createDirectories(Path.of(settings.getProperty("level-name", "world")));
        Path lock = world.resolve("session.lock").toAbsolutePath();
        session = FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
        if (session.tryLock() != null) return true;
        log("Failed to start the minecraft server");
        System.out.println("net.minecraft.util.DirectoryLock$LockException: " + lock
            + ": already locked (possibly by other Minecraft instance?)");
        return false;
    }

    static boolean listen() {
        try {
            int port = Integer.parseInt(settings.getProperty("server-port"));
            ServerSocket listener = new ServerSocket(port, 50, InetAddress.getByName(settings.getProperty("server-ip")));
            new Thread(() -> { while (true) answerPing(listener); }).start();
            return true;
        } catch (IOException error) {
            log("**** FAILED TO BIND TO PORT!");
            log("The exception was: " + error);
            log("Perhaps a server is already running on that port?");
            return false;
        }
    }

    /** Leaves the port to a Node script that speaks the game's protocol, and logs what that prints. */
    static boolean play(String script) throws IOException {
        ProcessBuilder node = new ProcessBuilder("node", script, settings.getProperty("server-port"), build.getProperty("version"));
        BufferedReader said = node.redirectErrorStream(true).start().inputReader();
        for (String line; !"listening".equals(line = said.readLine()); log(line)) if (line == null) return false;
        new Thread(() -> said.lines().forEach(StandIn::log)).start();
        return true;
    }

    static void answerPing(ServerSocket listener) {
        try (Socket client = listener.accept()) {
            if (settings.getProperty("enable-status", "true").equals("false")) return;
            InputStream in = client.getInputStream();
            for (int packet = 0; packet < 2; packet++) in.readNBytes(Math.max(in.read(), 0));
            byte[] json = ("{\"version\":{\"name\":\"" + build.getProperty("version") + "\",\"protocol\":767},"
                + "\"players\":{\"max\":20,\"online\":0},\"description\":\"\"}").getBytes();
            client.getOutputStream().write(new byte[] {(byte) (json.length + 2), 0, (byte) json.length});
            client.getOutputStream().write(json);
        } catch (IOException error) {
            // The client left.
        }
    }

    static void obey(String line) throws Exception {
        String[] words = (line + " ").split(" ", 2);
        String rest = words[1].trim();
        switch (words[0]) {
            case "list", "minecraft:list" -> reply(listTakenOver && words[0].equals("list")
                ? "Niemand ist da." : "There are 0 of a max of 20 players online: ");
            case "save-off" -> { reply(saving ? "Automatic saving is now disabled" : "Saving is already turned off"); saving = false; }
            case "save-on" -> { reply(saving ? "Saving is already turned on" : "Automatic saving is now enabled"); saving = true; }
            case "save-all" -> {
                if (Files.exists(Path.of("no-save-all"))) { reply("Unknown command. Type \"/help\" for help."); return; }
                reply("Saving the game (this may take a moment!)");
                waitWhile("hold-save");
                save();
                if (rest.equals("flush")) {
                    for (String part : List.of("world", "DIM-1", "DIM1")) log("ThreadedAnvilChunkStorage (" + part + "): All chunks are saved");
                    log("ThreadedAnvilChunkStorage: All dimensions are saved");
                }
                reply("Saved the game");
            }
            case "stop" -> { reply("Stopping the server"); save(); System.exit(0); }
            case "say" -> log("[Not Secure] [Server] " + rest);
            case "op", "deop", "kick", "ban", "pardon", "whitelist" -> reply("Did: " + line);
            case "tps" -> reply(build.getProperty("flavour").equals("paper")
                ? "TPS from last 1m, 5m, 15m: 17,5, *20,0, 20,0" : "Unknown or incomplete command, see below for error");
            case "tick" -> {
                if (build.getProperty("version").equals("1.20.1")) {
                    reply("Unknown or incomplete command, see below for error");
                    reply(line + "<--[HERE]");
                    return;
                }
                reply("The game is running, but can't keep up with the target tick rate");
                reply("Target tick rate: 20.0 per second.\nAverage time per tick: 80.0ms (Target: 50.0ms)");
                reply("Percentiles: P50: 70.1ms P95: 90.0ms P99: 99.0ms, sample: 100");
            }
            case "test-build" -> { unsaved.add(rest); log("Built " + rest); }
            case "test-log" -> log(rest);
            case "test-damage" -> damage(rest);
            case "test-fail-write" -> error("ChunkHolderManager", "Failed to save chunk (0,0) in world '" + levelName() + "'");
            case "test-take-over-list" -> listTakenOver = true;
            case "test-die" -> { for (String last : rest.split("\\|")) log(last); System.exit(0); }
            case "test-hang" -> Thread.sleep(Long.MAX_VALUE);
            case "test-fill-heap" -> { for (List<byte[]> kept = new ArrayList<>(); ; ) kept.add(new byte[1 << 20]); }
            default -> reply("Unknown or incomplete command, see below for error");
        }
    }

    /** Reports that the chunk "x,z" of the overworld cannot be read. */
    static void damage(String chunk) {
        if (!isPaper()) { error("", "Couldn't load chunk [" + chunk.replace(",", ", ") + "]"); return; }
        String moonrise = "ca.spottedleaf.moonrise.patches.chunk_system.", task = moonrise + "scheduling.task.ChunkLoadTask";
        error(moonrise + "io.MoonriseRegionFileIO", "Failed to decompress chunk data for task: Task for world: '"
            + levelName() + "' at (" + chunk + ") type: CHUNK_DATA, hash: 1");
        error(task, "Failed to load chunk data for task: GenericDataLoadTask{class: " + task + "$ChunkDataLoadTask, world: "
            + levelName() + ", chunk: (" + chunk + "), hashcode: 1, priority: NORMAL, type: CHUNK_DATA}, chunk data will be lost");
    }

    static String levelName() {
        return build.getProperty("version").startsWith("1.") ? world.toString() : "minecraft:overworld";
    }

    static void save() throws IOException {
        Files.write(world.resolve("blocks.txt"), unsaved, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        unsaved.clear();
        Path next = world.resolve("level.tmp");
        try (DataOutputStream nbt = new DataOutputStream(new GZIPOutputStream(Files.newOutputStream(next)))) {
            for (String compound : List.of("", "Data", "Version")) { nbt.writeByte(10); nbt.writeUTF(compound); }
            nbt.writeByte(8);
            nbt.writeUTF("Name");
            nbt.writeUTF(build.getProperty("version"));
            nbt.write(new byte[3]);
        }
        Files.move(next, world.resolve("level.dat"), StandardCopyOption.ATOMIC_MOVE);
    }

    static void waitWhile(String file) throws InterruptedException {
        while (Files.exists(Path.of(file))) Thread.sleep(20);
    }

    static void reply(String message) {
        log(build.getProperty("version").startsWith("26.3") ? "System chat: " + message : message);
    }

    static void log(String message) {
        System.out.println((isPaper() ? "[12:00:00 INFO]: " : "[12:00:00] [Server thread/INFO]: ") + message);
    }

    /** Paper's log4j2.xml names each logger that is not Mojang's. */
    static void error(String logger, String message) {
        System.out.println((isPaper() ? "[12:00:00 ERROR]: [" + logger + "] " : "[12:00:00] [Server thread/ERROR]: ") + message);
    }

    static boolean isPaper() {
        return build.getProperty("flavour").equals("paper");
    }
}
