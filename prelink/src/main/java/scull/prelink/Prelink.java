package scull.prelink;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.tree.ClassNode;

/**
 * Does at build time the linking that Java 17 repeats at every start: it turns Scull's lambdas into
 * classes, and spells out its records' equals and hashCode. That linking is a quarter of a short
 * command. Only the command's jar is treated so; the library's jars are as javac wrote them.
 */
public final class Prelink {
  private static final String CLASS = ".class";
  private static final LocalDateTime FIXED_DATE = LocalDateTime.of(2000, 1, 1, 0, 0);

  private Prelink() {}

  /** Rewrites the jar that is the only argument, in place. */
  public static void main(String[] args) throws IOException {
    Path jar = Path.of(args[0]);
    Map<String, byte[]> files = new LinkedHashMap<>();
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        try (InputStream in = zip.getInputStream(entry)) {
          files.put(entry.getName(), in.readAllBytes());
        }
      }
    }
    Path draft = jar.resolveSibling(jar.getFileName() + ".draft");
    try (ZipOutputStream out =
        new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(draft)))) {
      for (Map.Entry<String, byte[]> file : link(files).entrySet()) {
        ZipEntry entry = new ZipEntry(file.getKey());
        entry.setTimeLocal(FIXED_DATE);
        out.putNextEntry(entry);
        out.write(file.getValue());
      }
    }
    Files.move(draft, jar, StandardCopyOption.ATOMIC_MOVE);
  }

  /** The files of a jar, by path, with Scull's classes linked. */
  static Map<String, byte[]> link(Map<String, byte[]> files) {
    Map<String, ClassNode> classes = new LinkedHashMap<>();
    files.forEach(
        (path, content) -> {
          if (path.startsWith("scull/") && path.endsWith(CLASS)) {
            ClassNode node = new ClassNode();
            new ClassReader(content).accept(node, 0);
            classes.put(node.name, node);
          }
        });
    List<ClassNode> all = new ArrayList<>(classes.values());
    for (ClassNode owner : classes.values()) {
      RecordMethods.spellOut(owner);
      ClassNode host = classes.get(owner.nestHostClass == null ? owner.name : owner.nestHostClass);
      if (host != null) {
        all.addAll(LambdaClasses.extract(owner, host));
      }
    }
    Map<String, byte[]> linked = new LinkedHashMap<>(files);
    for (ClassNode node : all) {
      ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
      node.accept(writer);
      linked.put(node.name + CLASS, writer.toByteArray());
    }
    return linked;
  }
}
