package scull.prelink;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;

class PrelinkTest {
  private static Map<String, byte[]> samples() throws Exception {
    Path folder = Path.of(Samples.class.getResource("Samples.class").toURI()).getParent();
    Map<String, byte[]> files = new TreeMap<>();
    try (Stream<Path> all = Files.list(folder)) {
      for (Path file :
          all.filter(each -> each.getFileName().toString().startsWith("Samples")).toList()) {
        files.put("scull/prelink/" + file.getFileName(), Files.readAllBytes(file));
      }
    }
    return files;
  }

  @Test
  void linkedClassesGiveWhatTheJvmWould() throws Exception {
    Map<String, byte[]> linked = Prelink.link(samples());
    ClassLoader loader =
        new ClassLoader(null) {
          @Override
          protected Class<?> findClass(String name) {
            byte[] content = linked.get(name.replace('.', '/') + ".class");
            return defineClass(name, content, 0, content.length);
          }
        };
    Supplier<?> run =
        (Supplier<?>) loader.loadClass(Samples.class.getName()).getConstructor().newInstance();

    assertThat(run.get()).isEqualTo(new Samples().get());
  }

  @Test
  void leavesOnlySerializableLambdasAndToStringForTheJvm() throws Exception {
    Set<String> left = new TreeSet<>();
    for (byte[] content : Prelink.link(samples()).values()) {
      ClassNode node = new ClassNode();
      new ClassReader(content).accept(node, 0);
      node.methods.forEach(
          method ->
              method.instructions.forEach(
                  instruction -> {
                    if (instruction instanceof InvokeDynamicInsnNode site) {
                      left.add(site.bsm.getName() + " " + site.name);
                    }
                  }));
    }

    assertThat(left).containsExactly("altMetafactory get", "bootstrap toString");
  }
}
